"""Runs for every torch app. A hook-torch.py of ours would replace hooks-contrib's, and break torch."""

from freeze_ops.freezers.pyinstaller.hook import hook

__all__ = ["hook"]
