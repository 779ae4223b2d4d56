"""Adding what only the system calls showed to what the tracer inside Python saw."""

from __future__ import annotations

import os
from pathlib import Path

from .budget import LIBRARY_NAME
from .journal import (
    ASKED,
    EXPLAINED,
    LISTED,
    MADE,
    MANY,
    MAPPED,
    NATIVE,
    READ,
    SEARCHED,
    TESTED,
    WATCHING,
    WROTE,
    Entries,
)
from .layout import Layout


def add_native_uses(entries: Entries, layout: Layout) -> set[tuple[str, Path]]:
    """Add them to `entries`. Return the rest: each program of the system's with a file that it read for itself."""
    if entries[WATCHING]:
        entries[MAPPED] = set()  # system calls have each library by the name that it was opened by
    explained = {path for (path,) in entries[EXPLAINED] | entries[SEARCHED]}
    read_by_python = {path for path, _ in entries[READ]}
    # `mkdir -p` tries each folder on the way, and those are not what it is to write into.
    on_the_way = {os.path.dirname(path) for _, kind, path, *_ in entries[NATIVE] if kind == MADE}

    programs_own = set()
    for program, kind, path, *rest in entries[NATIVE]:
        if kind == MADE and path in on_the_way:
            continue
        if kind in (WROTE, MADE):
            entries[kind].add((path,))
            entries[WROTE].add((path,))
        elif not _is_the_apps(program, layout):
            programs_own.update([(program, Path(path))] if kind == READ else [])
        elif kind == READ and LIBRARY_NAME.fullmatch(path) and path not in read_by_python:
            entries[MAPPED].add((path,))
        elif program or path not in explained:
            _add_use(entries, layout, program, kind, path, *rest)
    return programs_own


def _add_use(entries: Entries, layout: Layout, program: str, kind: str, path: str, *rest: str) -> None:
    if kind == LISTED or (kind == MANY and rest[0] != READ):
        # Python lists the folders on its path before the tracer has started.
        is_searched_by_python = not program and os.path.exists(f"{path}/__init__.py")
        if is_searched_by_python or not (layout.place_of(Path(path)) or layout.is_in_environment(Path(path))):
            return
    if kind != TESTED or not LIBRARY_NAME.fullmatch(path):
        entries[kind].add((path, *rest))


def _is_the_apps(program: str, layout: Layout) -> bool:
    """Return whether what a program uses counts as the app's.

    That of a system's program does only where its arguments name it. The rest is its own business, as the whole project
    is git's.
    """
    if program in ("", ASKED):
        return True
    path = Path(program)
    return bool(layout.place_of(path)) or layout.is_in_project(path) or bool(layout.place_in_environment(path))
