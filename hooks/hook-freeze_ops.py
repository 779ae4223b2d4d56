"""For an app that calls freeze_ops itself, and may not import torch."""

from freeze_ops.freezers.pyinstaller.hook import hook

__all__ = ["hook"]
