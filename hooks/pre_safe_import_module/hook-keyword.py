"""Runs at the start of every analysis. It acts only for an app that is traced or pruned."""

from freeze_ops.freezers.pyinstaller.hook import start_if_traced as pre_safe_import_module

__all__ = ["pre_safe_import_module"]
