"""Runs for every app, since each has the standard module `keyword`. It acts only for one that has a trace record."""

from freeze_ops.freezers.pyinstaller.hook import hook_if_traced as hook

__all__ = ["hook"]
