"""For an app that uses DeepSpeed."""

from freeze_ops.freezers.pyinstaller.hook import hook

__all__ = ["hook"]
