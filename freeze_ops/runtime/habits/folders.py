"""Build folders that a package makes inside itself or in the home folder.

Where such a folder cannot be written, that package's file operations on it go to a temporary one.
Other paths, and other callers, see the file system as it is.
"""

from __future__ import annotations

import builtins
import functools
import io
import os
import pathlib
import shutil
import threading
from collections.abc import Callable
from typing import Any

from .. import current, scratch
from ..callers import calling_packages
from ..calls import import_roots

HOME = "~/"
_ONE_PATH = (
    "stat",
    "lstat",
    "access",
    "listdir",
    "scandir",
    "open",
    "mkdir",
    "makedirs",
    "rmdir",
    "remove",
    "unlink",
    "chmod",
    "utime",
)
_TWO_PATHS = ("rename", "replace", "link")

# (folder, the package that uses it), a parent before its children.
_redirected: list[tuple[str, str]] = []
_stand_ins: dict[str, str] = {}
_lock = threading.RLock()


def redirect() -> None:
    first = not _redirected
    for habits in current().manifest.habits:
        for place in habits.folders:
            for folder in _spellings(place):
                if not scratch.can_create(folder) and (folder, habits.package) not in _redirected:
                    _redirected.append((folder, habits.package))
    _redirected.sort()
    if first and _redirected:
        _patch_file_functions()


def _spellings(place: str) -> list[str]:
    if place.startswith(HOME):
        return [os.path.abspath(os.path.expanduser(place))]
    return [os.path.normpath(os.path.join(root, place)) for root in import_roots()]


def _translate(path: Any) -> Any:
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str) or not os.path.isabs(text):
        return path
    text = os.path.normpath(text)
    for folder, package in _redirected:
        if (text + os.sep).startswith(folder + os.sep) and package in calling_packages():
            return _stand_in(folder) + text[len(folder) :]
    return path


def _stand_in(folder: str) -> str:
    with _lock:
        if folder not in _stand_ins:
            stand_in = str(scratch.temporary() / f"folder{len(_stand_ins)}")
            _stand_ins[folder] = folder  # so that the copy below reads the real one
            if os.path.isdir(folder):
                shutil.copytree(folder, stand_in, copy_function=shutil.copyfile)
                for parent, _, _ in os.walk(stand_in):
                    os.chmod(parent, 0o700)
            _stand_ins[folder] = stand_in
        return _stand_ins[folder]


class _Redirecting:
    """An object and not a function, because libraries keep os.stat and the like as class attributes."""

    def __init__(self, function: Callable[..., Any], paths: int) -> None:
        self._function, self._paths = function, paths
        functools.update_wrapper(self, function)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*map(_translate, args[: self._paths]), *args[self._paths :], **kwargs)

    def __reduce__(self) -> str:
        return self._function.__name__


def _patch_file_functions() -> None:
    accessor = getattr(pathlib, "_NormalAccessor", None)  # Python 3.10's pathlib keeps its own references
    for name in (*_ONE_PATH, *_TWO_PATHS):
        original = getattr(os, name)
        patched = _Redirecting(original, 2 if name in _TWO_PATHS else 1)
        setattr(os, name, patched)
        for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if original in abilities:
                abilities.add(patched)
        if getattr(accessor, name, None) is original:
            setattr(accessor, name, patched)
    builtins.open = io.open = _Redirecting(io.open, 1)
    if accessor is not None:
        accessor.open = io.open
