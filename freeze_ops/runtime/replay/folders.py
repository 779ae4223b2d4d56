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

from .. import callers, current, scratch
from ..calls import import_roots

# How a Replay's folder starts if it is in the home folder.
HOME = "~/"
# The functions of `os` to patch, by how many of their first arguments are paths.
_FILE_FUNCTIONS = {
    1: "stat lstat access listdir scandir open mkdir makedirs rmdir remove unlink chmod utime",
    2: "rename replace link",
}

# (folder, the package that uses it), a parent before its children.
_redirected: list[tuple[str, str]] = []
_stand_ins: dict[str, str] = {}
_lock = threading.RLock()


def redirect_unwritable_folders() -> None:
    """Start redirecting each replayed folder that this user could not write."""
    unwritable = set(_redirected)
    for replay in current().manifest.replays:
        for place in replay.folders:
            for folder in _folders_at(place):
                if not scratch.can_create(folder):
                    unwritable.add((folder, replay.package))
    _redirected[:] = sorted(unwritable)
    if _redirected:
        _patch_file_functions()


def _folders_at(place: str) -> list[str]:
    if place.startswith(HOME):
        return [os.path.abspath(os.path.expanduser(place))]
    return [os.path.normpath(os.path.join(root, place)) for root in import_roots()]


def _translate(path: Any) -> Any:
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


def _stand_in(folder: str) -> str:
    """Return the temporary folder that stands for `folder`. It starts as a writable copy."""
    with _lock:
        if folder in _stand_ins:
            return _stand_ins[folder]
        stand_in = str(scratch.temporary() / f"folder{len(_stand_ins)}")
        _stand_ins[folder] = folder  # so that the copy below reads the real one
        if os.path.isdir(folder):
            shutil.copytree(folder, stand_in, copy_function=shutil.copyfile)
            for parent, _, _ in os.walk(stand_in):
                os.chmod(parent, 0o700)
        _stand_ins[folder] = stand_in
        return stand_in


class _Redirecting:
    """An object and not a function, because libraries keep os.stat and the like as class attributes."""

    def __init__(self, function: Callable[..., Any], path_count: int) -> None:
        self._function = function
        self._path_count = path_count
        functools.update_wrapper(self, function)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        paths = map(_translate, args[: self._path_count])
        return self._function(*paths, *args[self._path_count :], **kwargs)

    def __reduce__(self) -> str:
        return self._function.__name__


@functools.cache
def _patch_file_functions() -> None:
    accessor = getattr(pathlib, "_NormalAccessor", None)  # Python 3.10's pathlib keeps its own references
    for path_count, names in _FILE_FUNCTIONS.items():
        for name in names.split():
            original = getattr(os, name)
            patched = _Redirecting(original, path_count)
            setattr(os, name, patched)
            for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
                if original in abilities:
                    abilities.add(patched)
            if getattr(accessor, name, None) is original:
                setattr(accessor, name, patched)
    builtins.open = io.open = _Redirecting(io.open, 1)
    if accessor is not None:
        accessor.open = io.open
