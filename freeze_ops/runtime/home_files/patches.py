"""Having the standard library's functions for files use the right one of a served file's two paths."""

from __future__ import annotations

import contextlib
import functools
import importlib.machinery
import io
import os
import pathlib
import shutil
import sys
from collections.abc import Callable
from typing import Any

from .. import imports
from ..file_functions import (
    AnsweredCall,
    change_paths_made,
    replace_open,
    replace_os_function,
    watch_path_tests,
    wrap_os_function,
)
from ..name_only import Scan
from ..state import holding
from . import paths

Function = Callable[..., Any]

_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT


@functools.cache
def patch_standard_library() -> None:
    watch_path_tests(paths.to_read)
    wrap_os_function("lstat", paths.to_read)
    for name in ("chmod", "utime", "truncate"):
        wrap_os_function(name, paths.to_write)
    answers: dict[str, Function] = {
        "open": _os_open,
        "listdir": _list,
        "scandir": _list,
        "mkdir": _make_folder,
        "chdir": _enter_folder,
        **dict.fromkeys(("remove", "unlink", "rmdir"), _delete),
        **dict.fromkeys(("rename", "replace"), _rename),
    }
    for name, answer in answers.items():
        replace_os_function(name, AnsweredCall(getattr(os, name), answer, paths.is_off))
    replace_open(AnsweredCall(io.open, _open, paths.is_off))
    vars(shutil)["rmtree"] = AnsweredCall(shutil.rmtree, _delete, paths.is_off)
    imports.after("sqlite3", _patch_sqlite)
    _patch_importing()
    _patch_making_paths()


# Files.


def _open(function: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
    mode = str(args[0] if args else kwargs.get("mode", "r"))
    if set(mode) <= set("rbt"):
        return function(paths.to_read(path), *args, **kwargs)
    return function(paths.to_write(path, keeps_content="w" not in mode), *args, **kwargs)


def _os_open(function: Function, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
    if flags & _WRITES:
        return function(paths.to_write(path, keeps_content=not flags & os.O_TRUNC), flags, *args, **kwargs)
    return function(paths.to_read(path), flags, *args, **kwargs)


def _delete(function: Function, path: Any, *args: Any, **kwargs: Any) -> None:
    pair = paths.pair_of(path)
    with holding(paths.is_off, True):
        if pair is None or not paths.is_only_bundled(pair):
            function(path if pair is None else pair.users, *args, **kwargs)
    if pair is not None:
        paths.mark_deleted(pair)


def _rename(function: Function, source: Any, *args: Any, **kwargs: Any) -> None:
    if "src_dir_fd" in kwargs or "dst_dir_fd" in kwargs:
        function(source, *args, **kwargs)
        return
    pair = paths.pair_of(source)
    target = args[0] if args else kwargs.pop("dst")
    function(paths.to_write(source), paths.to_write(target, keeps_content=False), **kwargs)
    if pair is not None:
        paths.mark_deleted(pair)


def _patch_sqlite(sqlite3: Any) -> None:
    """It opens a database in native code, and for writing."""

    def connect(function: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("uri") or path in ("", ":memory:") or paths.pair_of(path) is None:
            return function(path, *args, **kwargs)
        with contextlib.suppress(OSError):
            return function(paths.to_write(path), *args, **kwargs)
        # The home folder cannot be written, so nor can this.
        read_only = pathlib.Path(paths.to_read(path)).as_uri() + "?immutable=1"
        return function(read_only, *args, **{**kwargs, "uri": True})

    sqlite3.connect = sqlite3.dbapi2.connect = AnsweredCall(sqlite3.connect, connect, paths.is_off)


# Folders.


def _list(function: Function, path: Any) -> Any:
    pair = paths.pair_of(path)
    folders = paths.folders_at(path)
    if pair is None or not folders:
        return function(path if pair is None else pair.users)
    entries = {}
    with holding(paths.is_off, True):
        for folder in reversed(folders):
            for entry in function(folder):
                name = str(getattr(entry, "name", entry))
                if folder == pair.users or paths.is_bundled(os.path.join(folder, name)):
                    entries[name] = entry
    return list(entries) if function.__name__ == "listdir" else Scan(iter(entries.values()))


def _make_folder(function: Function, path: Any, *args: Any, **kwargs: Any) -> None:
    """A package makes sure of its folder before it looks in it. That must work where the home cannot be written."""
    try:
        function(paths.to_write(path, keeps_content=False), *args, **kwargs)
    except OSError as error:
        is_served = bool(paths.folders_at(path)) or paths.leads_to_served(os.fsdecode(path))
        if isinstance(error, FileExistsError) or not is_served:
            raise


def _enter_folder(function: Function, path: Any) -> None:
    if paths.folders_at(path):
        os.makedirs(path, exist_ok=True)
    function(paths.users_path(path))


# Modules.


def _patch_importing() -> None:
    loader: Any = importlib.machinery.SourceFileLoader
    get_data = loader.get_data
    loader.get_data = lambda self, path: get_data(self, paths.to_read(path))
    sys.path_hooks.insert(0, _ModuleFinder)


class _ModuleFinder:
    """Finds modules in a served folder that is on sys.path."""

    def __init__(self, path: str) -> None:
        pair = paths.pair_of(path)
        if pair is None or pair.bundled not in paths.folders_at(path):
            raise ImportError("it is not served from the bundle")
        self._path = path

    def find_spec(self, name: str, target: Any = None) -> Any:
        machinery = importlib.machinery
        loaders = [
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
        ]
        for folder in paths.folders_at(self._path):
            spec = machinery.FileFinder(folder, *loaders).find_spec(name, target)
            if spec is not None:
                return spec
        return None


# Making paths. Native code opens a file by itself, so it must be given the path that exists.


def _patch_making_paths() -> None:
    change_paths_made(_handed_out)

    # These two ask how paths lie to each other, which only the user's spelling tells.
    real_relpath, real_commonpath = os.path.relpath, os.path.commonpath

    def relpath(path: Any, start: Any = None) -> Any:
        return real_relpath(_users_spelling(path), _users_spelling(start))

    def commonpath(some_paths: Any) -> Any:
        return real_commonpath(list(map(_users_spelling, some_paths)))

    vars(os.path).update(relpath=relpath, commonpath=commonpath)


def _handed_out(path: str) -> str:
    return paths.to_hand_out(path) if paths.may_be_served(path) else path


def _users_spelling(path: Any) -> Any:
    return paths.users_path(path) if path and os.path.isabs(path) else path
