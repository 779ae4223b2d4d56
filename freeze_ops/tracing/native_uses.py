"""Adding what only the system calls showed to what the tracer inside Python saw."""

from __future__ import annotations

import os
from pathlib import Path

from ..installed import Owner, Owners
from .budget import LIBRARY_NAME
from .events import (
    ASKED,
    Events,
    Explained,
    Listed,
    Made,
    Mapped,
    Native,
    PathEvent,
    Read,
    Searched,
    Tested,
    TooMany,
    Watching,
    Wrote,
)

# The owners of the programs that a bundle gets unasked.
BUNDLED_PROGRAMS = (Owner.APP, Owner.DISTRIBUTION, Owner.ENVIRONMENT)


def add_native_uses(events: Events, owners: Owners) -> set[tuple[str, Path]]:
    """Add them to `events`. Return the rest: each program of the system's with a file that it read for itself."""
    if events[Watching]:
        events[Mapped].clear()  # system calls have each library by the name that it was opened by
    explained = {event.path for event in (*events[Explained], *events[Searched])}
    read_by_python = {event.path for event in events[Read]}
    # `mkdir -p` tries each folder on the way, and those are not what it is to write into.
    on_the_way = {os.path.dirname(native.use.path) for native in events[Native] if isinstance(native.use, Made)}
    programs_own = set()
    for native in events[Native]:
        use, path = native.use, native.use.path
        if isinstance(use, Made) and path in on_the_way:
            continue
        if isinstance(use, Wrote | Made):
            events.add(use)
            events.add(Wrote(path))
        elif not _is_the_apps(native.program, owners):
            programs_own.update([(native.program, Path(path))] if isinstance(use, Read) else [])
        elif isinstance(use, Read) and LIBRARY_NAME.fullmatch(path) and path not in read_by_python:
            events.add(Mapped(path))
        elif (native.program or path not in explained) and _is_worth_noting(use, native.program, owners):
            events.add(use)
    return programs_own


def _is_worth_noting(use: PathEvent, program: str, owners: Owners) -> bool:
    if isinstance(use, Tested):
        return not LIBRARY_NAME.fullmatch(use.path)
    is_looking = isinstance(use, Listed) or (isinstance(use, TooMany) and not isinstance(use.last, Read))
    if not is_looking:
        return True
    # Python lists the folders on its path before the tracer has started.
    is_searched_by_python = not program and os.path.exists(f"{use.path}/__init__.py")
    ownership = owners.of(use.path)
    return not is_searched_by_python and (ownership.is_in_package or ownership.is_installed)


def _is_the_apps(program: str, owners: Owners) -> bool:
    """Return whether what a program uses counts as the app's.

    That of a system's program does only where its arguments name it. The rest is its own business, as the whole project
    is git's.
    """
    return program in ("", ASKED) or owners.of(program).owner in BUNDLED_PROGRAMS
