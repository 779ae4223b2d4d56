"""Giving bundled code the absolute file names that it has unfrozen.

PyInstaller's are relative, and Dynamo decides by absolute path which functions to leave alone. With relative
ones it traces into torch's own, and cuts other graphs than it does unfrozen.
"""

import _imp
import sys


def make_absolute() -> None:
    """Have PyInstaller's loader name each module's code after the module's __file__, as Python's own loaders do."""
    loader_class = getattr(sys.modules.get("pyimod02_importers"), "PyiFrozenLoader", None)
    if loader_class is None:  # another freezer
        return
    original = loader_class.get_code

    def get_code(loader: object, name: str) -> object:
        code = original(loader, name)
        if code is not None:
            vars(_imp)["_fix_co_filename"](code, vars(loader)["path"])
        return code

    loader_class.get_code = get_code
