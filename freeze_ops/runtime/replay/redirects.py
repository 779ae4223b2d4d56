"""The one layer of wrappers on the standard library's file functions, in an app whose record calls for it.

It asks folders.py and build_places.py where a traced op's build folders really are. And it finds in the bundle a file
that a run opened by a path from its working folder, unless the working folder has one.
"""

from __future__ import annotations

import ctypes
import functools
import importlib.machinery
import io
import os
import pathlib
from collections.abc import Mapping
from typing import Any

from ..patching import Function, patch_function, wrap_file_function, wrap_path_tests
from . import build_places, folders

_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT

# The bundle's copy of a file, by its path from the working folder.
_working_files: dict[str, str] = {}


def find_working_files_in(bundle: str, places: Mapping[str, str]) -> None:
    """`places` has the place of each file, by its path from the working folder."""
    for relative, place in places.items():
        _working_files[os.path.normpath(relative)] = os.path.join(bundle, place)
    wrap_file_functions()


@functools.cache
def wrap_file_functions() -> None:
    answers: dict[str, Function] = {"open": _open, "listdir": _list, "scandir": _list, "lstat": _look}
    answers |= {"mkdir": _make_folder, "makedirs": _make_folders, "rmdir": _remove_folder, "symlink": _link}
    answers |= dict.fromkeys(("remove", "unlink", "chmod", "utime", "chdir", "setxattr"), _change)
    answers |= dict.fromkeys(("readlink", "listxattr", "getxattr"), _look)
    answers |= dict.fromkeys(("rename", "replace", "link"), _move)
    for name, answer in answers.items():
        if hasattr(os, name):
            wrap_file_function(os, name, answer)
    wrap_path_tests(_look)
    wrap_file_function(io, "open", _open)
    wrap_file_function(ctypes, "_dlopen", _open_library)


@functools.cache
def redirect_built_libraries() -> None:
    """Give native code, and Python's own loader, the real path of a library that a package has just built."""

    def redirecting(function: Function) -> Function:
        @functools.wraps(function)
        def make_path(*args: Any, **kwargs: Any) -> Any:
            path = function(*args, **kwargs)
            return build_places.for_native_code(path) if type(path) is str else path

        return make_path

    for name in ("join", "expanduser"):
        patch_function(os.path, name, redirecting(getattr(os.path, name)))
    path_class: Any = pathlib.Path
    path_class.__str__ = redirecting(path_class.__str__)

    loader: Any = importlib.machinery.ExtensionFileLoader
    real_create = loader.create_module

    def create_module(self: Any, spec: Any) -> Any:
        spec.origin = build_places.to_read(spec.origin)
        return real_create(self, spec)

    loader.create_module = create_module


def _to_read(path: Any) -> Any:
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    bundled = _working_files.get(os.path.normpath(text)) if isinstance(text, str) else None
    if bundled is not None and not folders.is_on_disk(text):
        return bundled
    return _to_change(path)


def _to_change(path: Any) -> Any:
    return build_places.to_read(folders.real_path(path))


# The answers. Each is given the real function, and then the call's arguments.


def _look(function: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
    return function(_to_read(path), *args, **kwargs)


def _change(function: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
    return function(_to_change(path), *args, **kwargs)


def _open(function: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
    how = args[0] if args else kwargs.get("mode", "r")
    how = kwargs.get("flags", how)
    is_writing = how & _WRITES if isinstance(how, int) else not set(str(how)) <= set("rbt")
    if is_writing:
        return function(build_places.to_write(folders.to_write(path)), *args, **kwargs)
    return function(_to_read(path), *args, **kwargs)


def _open_library(function: Function, name: Any, *args: Any) -> Any:
    is_path = name is not None and os.sep in os.fsdecode(name)
    return function(_to_change(name) if is_path else name, *args)


def _list(function: Function, path: Any) -> Any:
    return build_places.list_folder(function, folders.real_path(path))


def _make_folder(function: Function, path: Any, *args: Any, **kwargs: Any) -> None:
    build_places.make_folder(function, folders.real_path(path), *args, **kwargs)


def _make_folders(function: Function, path: Any, *args: Any, **kwargs: Any) -> None:
    """The folders above one that is redirected may be impossible to make."""
    function(folders.real_path(path), *args, **kwargs)


def _remove_folder(function: Function, path: Any, **kwargs: Any) -> None:
    build_places.remove_folder(function, folders.real_path(path), **kwargs)


def _move(function: Function, source: Any, dst: Any, **kwargs: Any) -> None:
    source = build_places.to_read(folders.to_write(source))
    target = build_places.to_write(folders.to_write(dst), is_of_build=os.path.isdir(source))
    function(source, target, **kwargs)


def _link(function: Function, source: Any, dst: Any, *args: Any, **kwargs: Any) -> None:
    if os.path.isabs(source):
        source = build_places.to_read(source)
    function(source, build_places.to_write(dst), *args, **kwargs)
