"""A served file has two paths: the user's, and the bundle's.

Reading by either gets the one that exists, the user's first. Changing it by either changes the user's.
"""

from __future__ import annotations

import contextlib
import os
import shutil
from contextvars import ContextVar
from typing import Any, NamedTuple

from ..name_only import is_on_disk
from ..state import holding


class Pair(NamedTuple):
    users: str
    bundled: str


# True while we use the real paths ourselves.
is_off = ContextVar("is_off", default=False)

# Each top's two paths, by the one that leads to it. The longest comes first, since a bundle may lie in a served folder.
_tops: dict[str, Pair] = {}
_starts: tuple[str, ...] = ()
# The bundle's files and folders that this process has deleted, as far as it can tell.
_deleted: set[str] = set()


def add(users: str, bundled: str, *, only_from_bundle: bool = False) -> None:
    global _tops, _starts
    pair = Pair(os.path.abspath(users), os.path.abspath(bundled))
    tops = {pair.bundled: pair} if only_from_bundle else {pair.users: pair, pair.bundled: pair}
    _tops = dict(sorted((tops | _tops).items(), key=lambda item: -len(item[0])))
    _starts = tuple(_tops)


def may_be_served(text: str) -> bool:
    """Give a quick answer for a full path."""
    return text.startswith(_starts)


def pair_of(path: Any) -> Pair | None:
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str) or is_off.get():
        return None
    with holding(is_off, True), contextlib.suppress(OSError):  # the working folder may be gone
        text = os.path.abspath(text)
    for top, pair in _tops.items():
        if (text + os.sep).startswith(top + os.sep):
            rest = text.removeprefix(top)
            return Pair(pair.users + rest, pair.bundled + rest)
    return None


def is_bundled(bundled: str) -> bool:
    return is_on_disk(bundled) and not any((bundled + os.sep).startswith(each + os.sep) for each in _deleted)


def is_only_bundled(pair: Pair) -> bool:
    with holding(is_off, True):
        return is_bundled(pair.bundled) and not is_on_disk(pair.users)


def mark_deleted(pair: Pair) -> None:
    _deleted.add(pair.bundled)


def users_path(path: Any) -> Any:
    pair = pair_of(path)
    return path if pair is None else pair.users


def to_read(path: Any) -> Any:
    pair = pair_of(path)
    if pair is None:
        return path
    return pair.bundled if is_only_bundled(pair) else pair.users


def to_write(path: Any, *, keeps_content: bool = True) -> Any:
    """Return the user's path, and first make there what the app has been told is there already."""
    pair = pair_of(path)
    if pair is None:
        return path
    with holding(is_off, True):
        if is_bundled(os.path.dirname(pair.bundled)):
            os.makedirs(os.path.dirname(pair.users), exist_ok=True)
        if keeps_content and is_only_bundled(pair):
            copy = shutil.copytree if os.path.isdir(pair.bundled) else shutil.copyfile
            copy(pair.bundled, pair.users)
    return pair.users


def to_hand_out(text: str) -> str:
    """Return the spelling of a path that native code can read by. Only a file is ever spelled as the bundle's."""
    pair = pair_of(text)
    if pair is None or text.endswith(os.sep):
        return text
    with holding(is_off, True):
        if os.path.isfile(pair.bundled) and is_only_bundled(pair):
            return pair.bundled
        return pair.users if os.path.normpath(text) == pair.bundled else text


def folders_at(path: Any) -> list[str]:
    """Return those of a served folder's two paths that exist."""
    pair = pair_of(path)
    if pair is None:
        return []
    with holding(is_off, True):
        return list(filter(os.path.isdir, pair if is_bundled(pair.bundled) else [pair.users]))


def leads_to_served(folder: str) -> bool:
    return any(pair.users.startswith(os.path.abspath(folder) + os.sep) for pair in _tops.values())
