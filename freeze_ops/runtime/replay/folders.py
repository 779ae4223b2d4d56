"""A temporary stand-in for a build folder that cannot be written, inside a package or in the home folder.

Only that package's operations go there, and other callers see the file system as it is. Only what belongs to a build
is written there. Anything else would vanish at exit, so writing it fails as it would unfrozen.
"""

from __future__ import annotations

import os
import re
import shutil
import threading
from typing import Any

from .. import HOME_FOLDER, callers, current, scratch
from ..calls import import_roots
from ..locks import NoForks

# How a Replay's folder starts if it is in the home folder.
HOME = "~/"
# What sources, binaries, locks and ninja's own files are called.
_BUILD_FILE = re.compile(
    r"(.*\.)?lock|\..*|.*\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|inc|inl|o|obj|d|so|pyd|dll|ninja)(\.\w+)?"
)

_real_access = os.access
# (folder, the package that uses it), a parent before its children.
_redirected: list[tuple[str, str]] = []
_stand_ins: dict[str, str] = {}
_lock = threading.RLock()


def redirect_unwritable_folders() -> bool:
    """Start redirecting each replayed folder that this user could not write. Return whether there is any."""
    unwritable = set(_redirected)
    for replay in current().manifest.replays:
        for place in replay.folders:
            for folder in _folders_at(place):
                if not scratch.can_create(folder) or f"{os.sep}{HOME_FOLDER}{os.sep}" in folder:  # see home_files.py
                    unwritable.add((folder, replay.package))
    _redirected[:] = sorted(unwritable)
    return bool(_redirected)


def is_on_disk(path: Any) -> bool:
    return _real_access(path, os.F_OK)


def real_path(path: Any) -> Any:
    """Return the path that a file operation should really use."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str) or not os.path.isabs(text):
        return path
    text = os.path.normpath(text)
    for folder, package in _redirected:
        is_inside = (text + os.sep).startswith(folder + os.sep)
        if is_inside and callers.is_on_stack(package):
            return _stand_in(folder) + text.removeprefix(folder)
    return path


def is_build_file(name: str) -> bool:
    return bool(_BUILD_FILE.fullmatch(name))


def to_write(path: Any) -> Any:
    """Return where a file is really to be made."""
    redirected = real_path(path)
    if redirected is path:
        return path
    name = os.path.basename(path)
    if is_build_file(name) or any(name in replay.files for replay in current().manifest.replays):
        return redirected
    return path


def _folders_at(place: str) -> list[str]:
    if place.startswith(HOME):
        return [os.path.abspath(os.path.expanduser(place))]
    return [os.path.normpath(os.path.join(root, place)) for root in import_roots()]


def _stand_in(folder: str) -> str:
    """Return the temporary folder that stands for `folder`. It starts as a writable copy."""
    with NoForks(), _lock:
        if folder in _stand_ins:
            return _stand_ins[folder]
        stand_in = str(scratch.temporary() / f"folder{len(_stand_ins)}")
        _stand_ins[folder] = folder  # so that the copy below reads the real one
        if os.path.isdir(folder):
            shutil.copytree(folder, stand_in, copy_function=shutil.copyfile)
            for parent, _, _ in os.walk(stand_in):
                os.chmod(parent, 0o700)
        elif is_on_disk(folder):  # a header that the app rewrites
            shutil.copyfile(folder, stand_in)
        _stand_ins[folder] = stand_in
        return stand_in
