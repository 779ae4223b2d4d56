"""Finishing Python's start-up, in a bundle whose modules are real files. The bootloader runs no `site`."""

import os
import sys

from . import SITE_FOLDER, imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

# Python imports these before the standard library is on its path.
_EARLY_MODULES = ("abc", "codecs", "io", "zipimport")


def start(bundle: str, standard_library: str) -> None:
    """Make `site` and the .pth files do what they do in an installed Python, but for the user's own site."""
    for name in _EARLY_MODULES:
        sys.modules[name].__file__ = os.path.join(standard_library, f"{name}.py")
    sys.modules["encodings"].__path__ = [os.path.join(standard_library, "encodings")]
    if sys.flags.optimize:
        _use_the_only_bytecode()
    if os.path.isdir(os.path.join(bundle, SITE_FOLDER)):
        sys.path.insert(0, os.path.join(bundle, SITE_FOLDER))

    import site

    site.ENABLE_USER_SITE = False
    for name in ("setquit", "setcopyright", "sethelper"):
        getattr(site, name)()
    site.addsitedir(bundle)
    imports.stop_other_runtimes()  # an ops wheel's .pth file starts one


def code_of_script(place: str, path: str) -> "CodeType":
    """Return the code of a script's .pyc file, as if Python had just compiled it from `path`."""
    import _imp
    import marshal

    with open(os.path.join(vars(sys)["_MEIPASS"], place), "rb") as file:
        code: CodeType = marshal.loads(file.read()[16:])
    vars(_imp)["_fix_co_filename"](code, path)
    return code


def _use_the_only_bytecode() -> None:
    """Under -O Python looks for other .pyc files, and the app's own modules have no text to make those from."""
    machinery = vars(sys.modules["_frozen_importlib_external"])
    real_name_for = machinery["cache_from_source"]

    def cache_from_source(path: str, debug_override: object = None, *, optimization: object = None) -> object:
        return real_name_for(path, optimization=optimization or "")

    machinery["cache_from_source"] = cache_from_source
