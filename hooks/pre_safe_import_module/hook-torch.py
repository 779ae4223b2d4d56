"""Starts compiling the known ops as soon as the app is seen to import this."""

from freeze_ops.freezers.pyinstaller.hook import start as pre_safe_import_module

__all__ = ["pre_safe_import_module"]
