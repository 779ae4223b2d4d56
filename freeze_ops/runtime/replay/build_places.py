"""Giving each process its own, empty, copy of the folders in which a package builds by itself.

The real ones may not be writable. And what they hold may be from another release of the app or for another CPU, so the
package must never find its cache warm. Only a build's files go to the copy, which is in a temporary folder. Anything
else that the package keeps there is read and written where it is.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

from .. import scratch
from ..calls import import_roots
from ..patching import Function
from ..state import holding
from .folders import HOME, is_build_file, is_on_disk

# How a place starts if it is in the temporary folder.
TEMPORARY = "{temporary}/"
_IN_CACHE = f"{HOME}.cache/"
# What a compiler or a linker makes, and so what a package takes for a warm cache.
_LIBRARY = re.compile(r".*\.so(\.\d+)*")
_PRODUCT = re.compile(r".*\.(so(\.\d+)*|o|d)|\.ninja_\w+")

# True while we use the real paths ourselves.
_is_off = ContextVar("is_off", default=False)
# Each ends in a slash. Those in the bundle hold nothing that was built.
_places: tuple[str, ...] = ()
_in_bundle: tuple[str, ...] = ()
# The names of the other files that the package wrote there when it was traced.
_names: set[str] = set()


def start(places: Iterable[str], names: Iterable[str]) -> bool:
    """Learn of these places, and of the names of the files there. Return whether there are any."""
    global _places, _in_bundle
    _names.update(names)
    with holding(_is_off, True):
        _in_bundle = tuple(os.path.join(root, "") for root in import_roots())
        paths = {os.path.join(os.path.abspath(path), "") for place in places for path in _paths_at(place)}
    _places = tuple(paths.union(_places))
    return bool(_places)


def as_given(path: str) -> str:
    """Return the path that one in the copy stands for."""
    is_in_copy = bool(_places) and path.startswith(_top() + os.sep)
    return path.removeprefix(_top()) if is_in_copy else path


def to_read(path: Any) -> Any:
    given = _inside(path, or_above=True)
    if not given:
        return path
    if is_on_disk(_top() + given) or _is_hidden(given):
        return _top() + given
    return path


def to_write(path: Any, *, is_of_build: bool = False) -> Any:
    given = _inside(path)
    if not given:
        return path
    name = os.path.basename(given)
    with holding(_is_off, True):
        is_only_passing = name.startswith(tempfile.gettempprefix()) and not scratch.can_create(given)
        if not (is_of_build or is_build_file(name) or name in _names or is_only_passing):
            return path
        os.makedirs(os.path.dirname(_top() + given), exist_ok=True)
    return _top() + given


def _paths_at(place: str) -> list[str]:
    if place.startswith(TEMPORARY):
        return [os.path.join(tempfile.gettempdir(), place.removeprefix(TEMPORARY))]
    if place.startswith(_IN_CACHE) and os.environ.get("XDG_CACHE_HOME"):
        return [os.path.expanduser(place), os.path.join(os.environ["XDG_CACHE_HOME"], place.removeprefix(_IN_CACHE))]
    if place.startswith(HOME):
        return [os.path.expanduser(place)]
    paths = [os.path.join(root, place) for root in import_roots()]
    with contextlib.suppress(OSError):  # where it can be written, the working folder is the user's
        paths += [] if scratch.can_create(place) else [place]
    return paths


@functools.cache
def _top() -> str:
    with holding(_is_off, True):
        return str(scratch.temporary() / "builds")


def _inside(path: Any, *, or_above: bool = False) -> str:
    """Return a path in full if it is one of the places or lies in one, and otherwise ""."""
    if not _places or _is_off.get() or not isinstance(path, str | os.PathLike):
        return ""
    with holding(_is_off, True), contextlib.suppress(OSError):  # the working folder may be gone
        given = os.path.abspath(os.fsdecode(path))
        if (given + os.sep).startswith(_places):
            return given
        if or_above and any(place.startswith(given + os.sep) for place in _places) and not is_on_disk(given):
            return given
    return ""


def _is_hidden(given: str) -> bool:
    name = os.path.basename(given)
    is_shipped = given.startswith(_in_bundle) and is_on_disk(given)
    return (bool(_PRODUCT.fullmatch(name)) or name in _names) and not is_shipped


# These are given the real function, and then the call's arguments.


def make_folder(function: Function, path: Any, *args: Any, **kwargs: Any) -> None:
    """Make it in the copy, and for real if that can be done."""
    given = _inside(path, or_above=True)
    if not given or is_on_disk(to_read(path)):
        function(to_read(path), *args, **kwargs)
        return
    with holding(_is_off, True):
        os.makedirs(_top() + given, exist_ok=True)
        with contextlib.suppress(OSError):
            if not given.startswith(_in_bundle):
                os.makedirs(given)


def remove_folder(function: Function, path: Any, **kwargs: Any) -> None:
    first = to_read(path)
    function(first, **kwargs)
    with contextlib.suppress(OSError):
        if first is not path:
            function(path)


def list_folder(function: Function, path: Any) -> Any:
    """List what the folder and its copy hold between them."""
    given = _inside(path)
    holds_a_place = not given and _is_parent_of_place(path)
    folder = os.path.abspath(path) if holds_a_place else given
    if not folder:
        return function(path)
    entries = {}
    with holding(_is_off, True):
        present = list(filter(os.path.isdir, (folder, _top() + folder)))
        for each in present or [folder]:
            for entry in function(each):
                name = getattr(entry, "name", entry)
                if each != folder or not (given and _is_hidden(os.path.join(folder, name))):
                    entries[name] = entry
    return list(entries) if function.__name__ == "listdir" else _Scan(iter(entries.values()))


def _is_parent_of_place(path: Any) -> bool:
    if not _places or _is_off.get() or not isinstance(path, str | os.PathLike):
        return False
    folder = os.path.abspath(path)
    return any(os.path.dirname(place.rstrip(os.sep)) == folder for place in _places) and is_on_disk(_top() + folder)


def for_native_code(path: str) -> str:
    """Return a library's path as code that is not Python must be given it."""
    given = _inside(path) if ".so" in path and _LIBRARY.fullmatch(path) else ""
    if not given or not _is_hidden(given):
        return path
    return str(to_write(given))


class _Scan(contextlib.AbstractContextManager[Any]):
    """What os.scandir returns."""

    def __init__(self, entries: Iterator[Any]) -> None:
        self._entries = entries

    def __iter__(self) -> _Scan:
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())
