"""Answering for what a bundle has in name only: files that a run only looked for, and folders that it never listed.

Such a file is not on disk, so that native code cannot take it for an empty one. To Python it exists, with its true
size, and is in its folder's listing. Reading it, or listing such a folder, is an error that names the fix.
"""

from __future__ import annotations

import functools
import importlib.machinery
import io
import os
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from ..errors import FreezeOpsError
from . import FOLDER_MARKER, callers, pruned
from .file_functions import AnsweredCall, replace_open, replace_os_function
from .verify import report

# True while we look at the bundle ourselves, and want to see only what is on disk.
seeing_the_disk = ContextVar("seeing_the_disk", default=False)

# These do without a source that is absent, and find a bundle's modules by other means.
_EXPECTING_NOTHING = {"linecache", "pkgutil"}

_bundle = _names_file = ""
# The size of each file, by its name, by its folder.
_sizes: dict[str, dict[str, int]] = {}
_unlisted: set[str] = set()
# The large files that `prune` dropped. One that is data is there in name, so that no code takes it to be optional.
_pruned: list[str] = []
_real_stat = os.stat


def start(names_file: str) -> None:
    global _bundle, _names_file
    _names_file = os.path.abspath(names_file)
    _bundle = os.path.dirname(_names_file)
    with open(names_file, "rb") as file:
        lines = os.fsdecode(file.read()).split("\0")
    for line in filter(None, lines):
        size, _, place = line.partition(" ")
        path = os.path.normpath(os.path.join(_bundle, place))
        if size == "unlisted":
            _unlisted.add(path)
        elif size == "pruned":
            _pruned.append(path)
        else:
            _sizes.setdefault(os.path.dirname(path), {})[os.path.basename(path)] = int(size)

    if _pruned:
        pruned.explain_libraries(_pruned)
    replace_os_function("listdir", _patched(os.listdir, _listdir))
    replace_os_function("scandir", _patched(os.scandir, _scandir))
    if not _sizes:
        return
    answers = {"stat": _stat, "lstat": _stat, "access": _access, "open": _open, "remove": _remove, "unlink": _remove}
    for name, answer in answers.items():
        replace_os_function(name, _patched(getattr(os, name), answer))
    for name in ("exists", "lexists", "isfile"):  # in some releases these are written in C
        setattr(os.path, name, _patched(getattr(os.path, name), _access))
    replace_open(_patched(io.open, _open))
    vars(io)["open_code"] = _patched(io.open_code, _open)
    loader: Any = importlib.machinery.SourceFileLoader
    get_data = loader.get_data
    loader.get_data = lambda self, path: _open(functools.partial(get_data, self), path)


def answer_in_copy(folder: str, copy: str) -> None:
    """Have a copy of one of the bundle's folders hold the same names."""
    for parent in list(_sizes):
        if (parent + os.sep).startswith(folder + os.sep):
            _sizes[copy + parent.removeprefix(folder)] = _sizes[parent]


def _patched(function: Callable[..., Any], answer: Callable[..., Any]) -> AnsweredCall:
    return AnsweredCall(function, answer, seeing_the_disk)


# Files.


def _stat(function: Callable[..., Any], path: Any, *args: Any, **kwargs: Any) -> Any:
    try:
        return function(path, *args, **kwargs)
    except FileNotFoundError:
        size = _size_of(path)
        if size is None:
            raise
    reduced: Any = _real_stat(_names_file).__reduce__()
    kind, ((mode, _, device, links, user, group, _, *times), others) = reduced
    return kind((mode, abs(hash(_absolute(path))), device, links, user, group, size, *times), others)


def _access(function: Callable[..., Any], path: Any, *args: Any, **kwargs: Any) -> Any:
    return function(path, *args, **kwargs) or _size_of(path) is not None


def _open(function: Callable[..., Any], path: Any, *args: Any, **kwargs: Any) -> Any:
    mode = args[0] if args else kwargs.get("mode", "r")
    adds_to_it = isinstance(mode, str) and "a" in mode
    if adds_to_it and _size_of(path) is not None and not is_on_disk(path):
        raise _refusal(path, "reads")
    try:
        return function(path, *args, **kwargs)
    except FileNotFoundError:
        if _size_of(path) is None or _EXPECTING_NOTHING & callers.standard_modules_calling():
            raise
    raise _refusal(path, "reads")


def _remove(function: Callable[..., Any], path: Any, *args: Any, **kwargs: Any) -> None:
    is_name_only = _size_of(path) is not None
    if not is_name_only or is_on_disk(path):
        function(path, *args, **kwargs)
    if is_name_only:
        folder, name = os.path.split(_absolute(path))
        del _sizes[folder][name]


def _size_of(path: Any) -> int | None:
    folder, name = os.path.split(_absolute(path))
    return _sizes.get(folder, {}).get(name)


def is_on_disk(path: Any) -> bool:
    try:
        _real_stat(path)
    except OSError:
        return False
    return True


# Folders.


def _listdir(function: Callable[..., Any], path: Any) -> Any:
    names = function(path)
    if not _is_answered_for(path):
        return names
    on_disk = set(map(os.fsdecode, names))
    listed = sorted((on_disk | _sizes.get(_absolute(path), {}).keys()) - {FOLDER_MARKER})
    return list(map(os.fsencode, listed)) if isinstance(path, bytes) else listed


def _scandir(function: Callable[..., Any], path: Any) -> Any:
    if not _is_answered_for(path):
        return function(path)
    with function(path) as scan:
        entries = {os.fsdecode(entry.name): entry for entry in scan}
    entries.pop(FOLDER_MARKER, None)
    for name in _sizes.get(_absolute(path), ()):
        entries.setdefault(name, _NameEntry(os.fspath(path), os.fsencode(name) if isinstance(path, bytes) else name))
    return Scan(iter(entries.values()))


def _is_answered_for(folder: Any) -> bool:
    """Return whether a folder's listing is ours to give. Raise if the bundle cannot give a true one."""
    path = _absolute(folder)
    if path in _unlisted and not _EXPECTING_NOTHING & callers.standard_modules_calling():
        raise _refusal(path, "lists")
    return path in _sizes or path.startswith(_bundle + os.sep)


class Scan:
    """What os.scandir returns."""

    def __init__(self, entries: Iterator[Any]) -> None:
        self._entries = entries

    def __iter__(self) -> Scan:
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> Scan:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


class _NameEntry:
    """An os.DirEntry for a file that is not on disk."""

    def __init__(self, folder: Any, name: Any) -> None:
        self.name = name
        self.path = os.path.join(folder, name)

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> Any:
        return _stat(_real_stat, self.path)

    def inode(self) -> Any:
        return self.stat().st_ino

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return True

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return False

    is_symlink = is_junction = is_dir


def _absolute(path: Any) -> str:
    """Return a full path, or "" for a descriptor or anything else."""
    try:
        return os.path.abspath(os.fsdecode(path))
    except (TypeError, ValueError, OSError):
        return ""


def _refusal(path: Any, verb: str) -> FreezeOpsError:
    """Return an error that is no OSError, since glob and many an app take one of those for "there is nothing"."""
    place = os.path.relpath(_absolute(path), _bundle)
    if _absolute(path) in _pruned:
        return FreezeOpsError(pruned.refusal(place, os.path.basename(place)))
    advice = f"Trace a run that {verb} it, or name it in include-files, and build the app again."
    report.send("missed", place, f"the bundle has only its name. {advice}")
    return FreezeOpsError(f"this app has {place} in name only, and not what it holds.\nFor the app's author: {advice}")
