"""Serving what `include-files` took from the author's home folder, where the user's own has nothing by that name.

Such a file has two paths: the user's, and the bundle's. Reading by either gets the one that exists, the user's first.
Writing by either goes to the user's. Native code opens a path by itself, so the usual ways of making one give the path
to read by.
"""

from __future__ import annotations

import functools
import importlib.machinery
import io
import os
import pathlib
import shutil
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from .file_functions import PathWrapper, replace_open, replace_os_function, watch_path_tests, wrap_os_function
from .name_only import Scan, is_on_disk
from .state import holding

# The variables that move a part of the home folder.
_MOVED_BY = {".cache": "XDG_CACHE_HOME", ".local/share": "XDG_DATA_HOME", ".config": "XDG_CONFIG_HOME"}
_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT

# For each file or folder that is served: its path for the user, and its path in the bundle.
_served: list[tuple[str, str]] = []
# The same for the home folder itself, and how every path starts that may be served.
_homes = ("", "")
_tops: tuple[str, ...] = ()
_is_off = ContextVar("is_off", default=False)


def serve_home_files(bundled_home: str, names: Sequence[str]) -> None:
    global _tops, _homes
    _homes = (os.path.abspath(os.path.expanduser("~")), bundled_home)
    for name in set(map(_with_own_folder, names)):
        for users_path in _users_paths(name):
            _served.append((os.path.abspath(users_path), os.path.normpath(os.path.join(bundled_home, name))))
    _tops = (bundled_home, *(users_top for users_top, _ in _served))
    _patch_reading()
    _patch_writing()
    _patch_making_paths()


def _with_own_folder(name: str) -> str:
    """Return the folder that holds a name, since a package looks for that first, unless all packages share it."""
    folder = name.rpartition("/")[0]
    return name if folder in ("", ".local", *_MOVED_BY) else folder


def _users_paths(name: str) -> list[str]:
    paths = []
    for part, variable in _MOVED_BY.items():
        if name.startswith(f"{part}/") and os.environ.get(variable):
            paths.append(os.environ[variable] + name.removeprefix(part))
    return [os.path.expanduser(f"~/{name}"), *paths]


def _both_paths(path: Any) -> tuple[str, str] | None:
    """Return the user's and the bundle's, for a path that is served."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str) or not text.startswith(_tops) or _is_off.get():
        return None
    text = os.path.normpath(text)
    for users_top, bundled_top in _served:
        for top in (users_top, bundled_top):
            if (text + os.sep).startswith(top + os.sep):
                rest = text.removeprefix(top)
                return users_top + rest, bundled_top + rest
    users_home, bundled_home = _homes
    if text.startswith(bundled_home + os.sep):  # the app has gone from a served file to one beside it
        return users_home + text.removeprefix(bundled_home), text
    return None


def _to_read(path: Any) -> Any:
    paths = _both_paths(path)
    if paths is None:
        return path
    users, bundled = paths
    with holding(_is_off, True):
        return bundled if is_on_disk(bundled) and not is_on_disk(users) else users


def _to_write(path: Any, *, keeps_content: bool = False) -> Any:
    """Return the user's path, and make what the app has been told is there already."""
    paths = _both_paths(path)
    if paths is None:
        return path
    users, bundled = paths
    with holding(_is_off, True):
        if os.path.isdir(os.path.dirname(bundled)):
            os.makedirs(os.path.dirname(users), exist_ok=True)
        if keeps_content and os.path.isfile(bundled) and not is_on_disk(users):
            shutil.copyfile(bundled, users)
    return users


# Reading.


def _patch_reading() -> None:
    watch_path_tests(_to_read)
    wrap_os_function("lstat", _to_read)
    replace_os_function("listdir", _Listing(os.listdir, _to_read))
    replace_os_function("scandir", _Listing(os.scandir, _to_read))
    loader: Any = importlib.machinery.SourceFileLoader
    get_data = loader.get_data
    loader.get_data = lambda self, path: get_data(self, _to_read(path))
    sys.path_hooks.insert(0, _ModuleFinder)


class _Listing(PathWrapper):
    """os.listdir or os.scandir, with the names that the bundle adds to a folder."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        folders = _existing_folders(args[0]) if args else []
        if not folders:
            return self._function(*args, **kwargs)
        entries: dict[str, Any] = {}
        with holding(_is_off, True):
            for folder in reversed(folders):
                entries |= {_name_of(entry): entry for entry in self._function(folder)}
        return list(entries) if self._function.__name__ == "listdir" else Scan(iter(entries.values()))


def _existing_folders(path: Any) -> list[str]:
    """Return those of a served folder's two paths that exist."""
    paths = _both_paths(path) or ()
    with holding(_is_off, True):
        return list(filter(os.path.isdir, paths))


def _name_of(entry: Any) -> str:
    return str(getattr(entry, "name", entry))


class _ModuleFinder:
    """Finds modules in a served folder that is on sys.path."""

    def __init__(self, path: str) -> None:
        if not _existing_folders(path):
            raise ImportError("it is not served from the bundle")
        self._path = path

    def find_spec(self, name: str, target: Any = None) -> Any:
        machinery = importlib.machinery
        loaders = [
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
        ]
        for folder in _existing_folders(self._path):
            spec = machinery.FileFinder(folder, *loaders).find_spec(name, target)
            if spec is not None:
                return spec
        return None


# Writing.


def _patch_writing() -> None:
    replace_open(_Open(io.open, _to_read))
    replace_os_function("open", _OsOpen(os.open, _to_read))
    replace_os_function("mkdir", _MakeFolder(os.mkdir, _to_write))
    for name in ("remove", "unlink", "rmdir"):
        wrap_os_function(name, _to_write)
    for name, path_count in (("chmod", 1), ("utime", 1), ("truncate", 1), ("rename", 2), ("replace", 2)):
        wrap_os_function(name, functools.partial(_to_write, keeps_content=True), path_count)
    vars(shutil)["rmtree"] = _RemoveTree(shutil.rmtree, _to_write)


class _Open(PathWrapper):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        mode = str(args[1] if len(args) > 1 else kwargs.get("mode", "r"))
        if args and not set(mode) <= set("rbt"):
            return self._function(_to_write(args[0], keeps_content="w" not in mode), *args[1:], **kwargs)
        return super().__call__(*args, **kwargs)


class _OsOpen(PathWrapper):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if len(args) > 1 and args[1] & _WRITES:
            return self._function(_to_write(args[0], keeps_content=not args[1] & os.O_TRUNC), *args[1:], **kwargs)
        return super().__call__(*args, **kwargs)


class _MakeFolder(PathWrapper):
    """A package makes sure of its folder before it looks in it. That must work where the home cannot be written."""

    def __call__(self, path: Any, *args: Any, **kwargs: Any) -> None:
        try:
            self._function(_to_write(path), *args, **kwargs)
        except OSError as error:
            if isinstance(error, FileExistsError) or _is_off.get() or not _leads_to_what_is_served(path):
                raise


def _leads_to_what_is_served(folder: Any) -> bool:
    text = os.path.normpath(os.fsdecode(folder))
    return os.path.isdir(text) or any(users_top.startswith(text + os.sep) for users_top, _ in _served)


class _RemoveTree(PathWrapper):
    """It must never delete the bundle's own copy."""

    def __call__(self, path: Any, *args: Any, **kwargs: Any) -> None:
        paths = _both_paths(path)
        with holding(_is_off, True):
            if paths is None:
                self._function(path, *args, **kwargs)
            elif is_on_disk(paths[0]) or not is_on_disk(paths[1]):
                self._function(paths[0], *args, **kwargs)


# Making paths.


def _patch_making_paths() -> None:
    for name in ("join", "expanduser"):
        setattr(os.path, name, _giving_path_to_read(getattr(os.path, name)))
    path_class: Any = pathlib.Path
    path_class.__str__ = _giving_path_to_read(path_class.__str__)


def _giving_path_to_read(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def make_path(*args: Any, **kwargs: Any) -> Any:
        path = function(*args, **kwargs)
        if type(path) is not str or not path.startswith(_tops):
            return path
        to_read = _to_read(path)
        return path if to_read == os.path.normpath(path) else to_read

    return make_path
