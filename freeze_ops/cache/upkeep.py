"""Measuring the cache, and making it smaller. Its folder may have other uses, so only files of ours count."""

from __future__ import annotations

import contextlib
import os
import re
import time
from pathlib import Path

from ..files import TEMPORARY_PREFIX, remove_tree
from .storage import Cache, children

# An entry's name starts with a key.
_KEY = "[0-9a-f]{32}"
_LIBRARY = r"[^/]+\.(so(\.\d+)*|dll|pyd|dylib|zip)"
# For each section, what the paths of our files in it are like after that key.
_OUR_FILES = {
    "steps": r"/[0-9a-f-]+/(output|entry\.json)",
    "answers": "",
    "packs": rf"/(manifest\.json|\.freeze-ops(\.lock)?|(interim/\w+/)?(ops|lib)/{_LIBRARY})",
    "stripped": f"/(binary|{_LIBRARY})",
    "bytecode": rf"/{_KEY}\.pyc",
    "rebuilt": "/(folder|files/[^/]+)",
    "environments": "/.*",
    "freezes": rf"/[0-9a-f-]+/{_KEY}\.json",
    "logs": r"-[^/]+\.log",
    "work": r"-\w+/.*",
}
_HOUR = 3600
_DAY = 24 * _HOUR


def sizes_by_section(cache: Cache) -> dict[str, list[int]]:
    """Return the bytes of each entry in each section."""
    sizes = {}
    for section in _OUR_FILES:
        sizes[section] = list(map(_size, _entries_in(cache.folder / section)))
    return sizes


def prune_cache(cache: Cache, *, days: float, max_bytes: int | None = None) -> int:
    """Remove what was last used over `days` ago, then the oldest down to `max_bytes`. Return the bytes freed."""
    sizes = {}
    for section in _OUR_FILES:
        for entry in _entries_in(cache.folder / section):
            sizes[entry] = _size(entry)
    total = sum(sizes.values())

    freed = 0
    for entry in sorted(sizes, key=_seconds_unused, reverse=True):
        if entry.parent.name == "work" and _seconds_unused(entry) < _HOUR:  # a build may be running in it
            continue
        is_old = _seconds_unused(entry) >= days * _DAY
        is_over_limit = max_bytes is not None and total - freed > max_bytes
        if is_old or is_over_limit:
            _remove(entry)
            freed += sizes[entry]

    for lock in children(cache.folder / "locks"):
        if (
            re.fullmatch(_KEY, lock.name)
            and _seconds_unused(lock) > _DAY
            and lock.is_file()
            and not lock.stat().st_size
        ):
            lock.unlink(missing_ok=True)
    return freed


def _entries_in(section: Path) -> list[Path]:
    return [entry for entry in children(section) if re.match(f"{_KEY}|{TEMPORARY_PREFIX}", entry.name)]


def _our_files_in(entry: Path) -> list[Path]:
    files = [entry] if entry.is_symlink() or entry.is_file() else []
    for parent, _, names in os.walk(entry) if not files else ():
        files += [Path(parent, name) for name in names]
    pattern = re.compile(_KEY + _OUR_FILES[entry.parent.name], re.DOTALL)
    ours = []
    for file in files:
        if file.name.startswith(TEMPORARY_PREFIX) or pattern.fullmatch(file.relative_to(entry.parent).as_posix()):
            ours.append(file)
    return ours


def _seconds_unused(path: Path) -> float:
    try:
        return time.time() - path.lstat().st_mtime
    except OSError:
        return float("inf")


def _size(entry: Path) -> int:
    total = 0
    for file in _our_files_in(entry):
        with contextlib.suppress(OSError):
            total += os.lstat(file).st_size
    return total


def _remove(entry: Path) -> None:
    # A tool filled a workspace or an environment, with files of any name.
    if re.fullmatch(_KEY + _OUR_FILES[entry.parent.name], f"{entry.name}/any file"):
        remove_tree(entry)
        return
    for file in _our_files_in(entry):
        file.unlink(missing_ok=True)
    for parent, _, _ in os.walk(entry, topdown=False):
        with contextlib.suppress(OSError):  # someone else's file is in it
            os.rmdir(parent)
