"""Putting a function of ours in front of the paths that os.stat and the like are given."""

from __future__ import annotations

import builtins
import functools
import io
import os
import pathlib
from collections.abc import Callable
from contextvars import ContextVar
from types import FunctionType
from typing import Any


class PathWrapper:
    """An object and not a function, because libraries keep os.stat and the like as class attributes."""

    def __init__(self, function: Callable[..., Any], on_path: Callable[[Any], Any], path_count: int = 1) -> None:
        """`on_path` is given each of the first arguments, and returns the path to use."""
        functools.update_wrapper(self, function)
        self._function = function
        self._on_path = on_path
        self._path_count = path_count

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if "dir_fd" in kwargs:  # the path is relative to some other folder
            return self._function(*args, **kwargs)
        paths = map(self._on_path, args[: self._path_count])
        return self._function(*paths, *args[self._path_count :], **kwargs)

    def __reduce__(self) -> str:
        return self._function.__name__


class AnsweredCall:
    """Has `answer` make each call, given the real function and then the arguments, of which the first is the path."""

    def __init__(self, function: Callable[..., Any], answer: Callable[..., Any], is_off: ContextVar[bool]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._answer = answer
        self._is_off = is_off

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("dir_fd") is not None or self._is_off.get():
            return self._function(*args, **kwargs)
        if not args:
            key = next((key for key in ("path", "file", "src", "database") if key in kwargs), "")
            if not key:
                return self._function(**kwargs)
            args = (kwargs.pop(key),)
        return self._answer(self._function, *args, **kwargs)

    def __reduce__(self) -> str:
        return self._function.__name__


def wrap_os_function(name: str, on_path: Callable[[Any], Any], path_count: int = 1) -> None:
    """Have a function of `os` use the paths that `on_path` returns."""
    replace_os_function(name, PathWrapper(getattr(os, name), on_path, path_count))


def watch_path_tests(on_path: Callable[[Any], Any]) -> None:
    """Have every way of asking whether a path exists use the one that `on_path` returns."""
    for name in ("stat", "access"):
        wrap_os_function(name, on_path)
    # On Windows, from Python 3.12, these are written in C and do not call os.stat.
    for name in ("exists", "lexists", "isdir", "isfile", "islink"):
        function = getattr(os.path, name)
        if not isinstance(getattr(function, "__wrapped__", function), FunctionType):
            setattr(os.path, name, PathWrapper(function, on_path))


def replace_open(wrapper: Any) -> None:
    """Replace the built-in `open`, wherever the standard library keeps it."""
    builtins.open = io.open = wrapper
    accessor = getattr(pathlib, "_NormalAccessor", None)  # Python 3.10's
    if accessor is not None:
        accessor.open = wrapper


def replace_os_function(name: str, wrapper: Any) -> None:
    """Replace a function of `os`, wherever the standard library keeps it."""
    original = getattr(os, name)
    setattr(os, name, wrapper)
    for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        if original in abilities:
            abilities.add(wrapper)
    accessor = getattr(pathlib, "_NormalAccessor", None)  # Python 3.10's pathlib keeps its own references
    if getattr(accessor, name, None) is original:
        setattr(accessor, name, wrapper)


def change_paths_made(change: Callable[[str], str]) -> None:
    """Have the functions that make a path's text return what `change` makes of it. Native code then gets that."""

    def changing(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def make_path(*args: Any, **kwargs: Any) -> Any:
            path = function(*args, **kwargs)
            return change(path) if type(path) is str else path

        return make_path

    for name in ("join", "expanduser"):
        setattr(os.path, name, changing(getattr(os.path, name)))
    path_class: Any = pathlib.Path
    path_class.__str__ = changing(path_class.__str__)
