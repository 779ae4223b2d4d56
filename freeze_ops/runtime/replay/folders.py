"""Sending some file operations elsewhere.

A build folder that a package makes inside itself or in the home folder may not be writable. Then that
package's operations on it go to a temporary one, and other callers see the file system as it is. Only what
belongs to a build is written there. Anything else would vanish at exit, so writing it fails as it would unfrozen.

A bundled file that the app opens by a path relative to the working folder is found in the bundle, unless
the working folder has one.
"""

from __future__ import annotations

import ctypes
import functools
import io
import os
import re
import shutil
import threading
from collections.abc import Iterable
from typing import Any

from .. import callers, current, name_only, scratch
from ..calls import import_roots
from ..file_functions import PathWrapper, replace_open, replace_os_function, watch_path_tests, wrap_os_function
from ..locks import NoForks
from ..state import holding

# How a Replay's folder starts if it is in the home folder.
HOME = "~/"
# The functions of `os` to patch.
_READING = ("lstat", "listdir", "scandir")
_CHANGING = ("mkdir", "makedirs", "rmdir", "remove", "unlink", "chmod", "utime")
_WITH_TWO_PATHS = ("rename", "replace", "link")
# What sources, binaries, locks and ninja's own files are called.
_BUILD_FILE = re.compile(
    r"(.*\.)?lock|\..*|.*\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|inc|inl|o|obj|d|so|pyd|dll|ninja)(\.\w+)?"
)
_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT

_real_access = os.access
# (folder, the package that uses it), a parent before its children.
_redirected: list[tuple[str, str]] = []
_stand_ins: dict[str, str] = {}
_lock = threading.RLock()
# The bundle's copy of a file or folder, by its path relative to the working folder.
_served: dict[str, str] = {}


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


def serve_from_bundle(bundle: str, paths: Iterable[tuple[str, str]]) -> None:
    """Start serving these files for reading. Each is (its path relative to the working folder, its place)."""
    for relative, place in paths:
        _served[os.path.normpath(relative)] = os.path.join(bundle, place)
    _patch_file_functions()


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


def _path_to_write(path: Any) -> Any:
    """Return where a file is really to be made."""
    redirected = real_path(path)
    if redirected is path:
        return path
    name = os.path.basename(path)
    if is_build_file(name) or any(name in replay.files for replay in current().manifest.replays):
        return redirected
    return path


def _path_to_read(path: Any) -> Any:
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if _served and isinstance(text, str):
        bundled = _served.get(os.path.normpath(text))
        if bundled is not None and not _real_access(text, os.F_OK):
            return bundled
    return real_path(path)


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
            with holding(name_only.seeing_the_disk, True):
                shutil.copytree(folder, stand_in, copy_function=shutil.copyfile)
            name_only.answer_in_copy(folder, stand_in)
            for parent, _, _ in os.walk(stand_in):
                os.chmod(parent, 0o700)
        elif name_only.is_on_disk(folder):  # a header that the app rewrites
            shutil.copyfile(folder, stand_in)
        _stand_ins[folder] = stand_in
        return stand_in


class _Open(PathWrapper):
    """The built-in `open`, which never gets the bundle's copy of a file in order to write it."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        mode = args[1] if len(args) > 1 else kwargs.get("mode", "r")
        if args and set(str(mode)) <= set("rbt"):
            return self._function(_path_to_read(args[0]), *args[1:], **kwargs)
        return super().__call__(*args, **kwargs)


class _OsOpen(PathWrapper):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if len(args) > 1 and not args[1] & _WRITES and "dir_fd" not in kwargs:
            return self._function(real_path(args[0]), *args[1:], **kwargs)
        return super().__call__(*args, **kwargs)


@functools.cache
def _patch_file_functions() -> None:
    watch_path_tests(_path_to_read)
    for name in _READING:
        wrap_os_function(name, _path_to_read)
    for name in _CHANGING:
        wrap_os_function(name, real_path)
    for name in _WITH_TWO_PATHS:
        wrap_os_function(name, _path_to_write, path_count=2)
    replace_os_function("open", _OsOpen(os.open, _path_to_write))
    replace_open(_Open(io.open, _path_to_write))
    vars(ctypes)["_dlopen"] = PathWrapper(vars(ctypes)["_dlopen"], real_path)
