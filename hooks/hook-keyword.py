"""Runs for every app, since each has the standard module `keyword`. It acts only for one that is traced or pruned."""

from freeze_ops.freezers.pyinstaller.hook import hook_if_traced as hook

__all__ = ["hook"]
