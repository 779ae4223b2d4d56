"""Putting a function of ours in the place of one of the standard library's, so that it can still be pickled."""

from __future__ import annotations

import builtins
import functools
import io
import os
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

Function = Callable[..., Any]

# The keywords by which the file functions take their first path.
_PATH_KEYWORDS = ("path", "file", "src", "name")
# Classes that keep their own references to them: in Python 3.10, and from 3.13.
_HOLDERS = (("pathlib", "_NormalAccessor"), ("glob", "_StringGlobber"))


def patch_function(module: ModuleType, name: str, function: Any) -> None:
    """Replace a module's function. pickle finds a function by these names, and `os` has most of its from `posix`."""
    function.__module__ = module.__name__
    function.__name__ = function.__qualname__ = name
    setattr(module, name, function)


def wrap_file_function(module: ModuleType, name: str, around: Function) -> None:
    """Have `around` make each call. It is given the real function, then the path, and then the other arguments."""
    original = getattr(module, name)
    wrapper = _FileFunction(original, around)
    patch_function(module, name, wrapper)
    if module is io:
        vars(builtins)[name] = wrapper
    for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        if original in abilities:
            abilities.add(wrapper)
    for holders_module, class_name in _HOLDERS:
        holder = getattr(sys.modules.get(holders_module), class_name, None)
        if getattr(holder, name, None) is original:
            setattr(holder, name, wrapper)


def wrap_path_tests(around: Function) -> None:
    """Wrap every way of asking whether a path exists."""
    for name in ("stat", "access"):
        wrap_file_function(os, name, around)
    # On Windows, from Python 3.12, these are written in C and do not call os.stat.
    for name in ("exists", "lexists", "isdir", "isfile", "islink"):
        function = getattr(os.path, name)
        if not isinstance(getattr(function, "__wrapped__", function), FunctionType):
            wrap_file_function(os.path, name, around)


def watch_path_tests(on_path: Callable[[Any], None]) -> None:
    """Have a function told of each path that is tested for. No audit event says that."""

    def note_and_test(function: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
        on_path(path)
        return function(path, *args, **kwargs)

    wrap_path_tests(note_and_test)


class _FileFunction:
    """An object and not a function, because libraries keep os.stat and the like as class attributes."""

    __name__: str

    def __init__(self, function: Function, around: Function) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._around = around

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("dir_fd") is not None:  # the path is relative to some other folder
            return self._function(*args, **kwargs)
        for keyword in _PATH_KEYWORDS if not args else ():
            if keyword in kwargs:
                args = (kwargs.pop(keyword),)
        if not args:
            return self._function(**kwargs)
        return self._around(self._function, *args, **kwargs)

    def __reduce__(self) -> str:
        return self.__name__
