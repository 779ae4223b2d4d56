"""Measuring the cache, and making it smaller."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from pathlib import Path

from .storage import Cache, children

_SECTIONS = ("steps", "answers", "packs", "stripped", "environments", "freezes", "logs", "work")
_HOUR = 3600
_DAY = 24 * _HOUR


def sizes_by_section(cache: Cache) -> dict[str, list[int]]:
    """Return the bytes of each entry in each section."""
    sizes = {}
    for section in _SECTIONS:
        sizes[section] = list(map(_size, children(cache.folder / section)))
    return sizes


def prune_cache(cache: Cache, *, days: float, max_bytes: int | None = None) -> int:
    """Remove what was last used over `days` ago, then the oldest down to `max_bytes`. Return the bytes freed."""
    sizes = {}
    for section in _SECTIONS:
        for entry in children(cache.folder / section):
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
        if _seconds_unused(lock) > _DAY:
            _remove(lock)
    return freed


def _seconds_unused(path: Path) -> float:
    try:
        return time.time() - path.lstat().st_mtime
    except OSError:
        return float("inf")


def _size(entry: Path) -> int:
    files = [str(entry)]
    if entry.is_dir():
        files = []
        for parent, _, names in os.walk(entry):
            files += [os.path.join(parent, name) for name in names]
    total = 0
    for file in files:
        with contextlib.suppress(OSError):
            total += os.lstat(file).st_size
    return total


def _remove(entry: Path) -> None:
    if entry.is_dir():
        shutil.rmtree(entry, ignore_errors=True)
    else:
        entry.unlink(missing_ok=True)
