"""What each package has done so far, in case it goes on to load an op, and what we do ourselves."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from ...pack import Answer
from ...runtime import callers, holding
from ..system_calls import PAUSE, RESUME, tell_watcher

# True while we act for ourselves, as in building an op. The watchers then note nothing.
is_own_work = ContextVar("is_own_work", default=False)


@contextlib.contextmanager
def doing_own_work() -> Iterator[None]:
    """Mark what happens in a `with` block as ours, and not the app's."""
    was_own_work = is_own_work.get()
    tell_watcher(PAUSE)
    try:
        with holding(is_own_work, True):
            yield
    finally:
        tell_watcher(PAUSE if was_own_work else RESUME)


class Activity:
    def __init__(self) -> None:
        # C and C++ files only.
        self.read: set[str] = set()
        self.listed: set[str] = set()
        self.written: set[str] = set()
        # Is told of each path that the package writes from now on.
        self.listeners: list[Callable[[str], None]] = []
        # What it asked of build tools, each with any file in which relay.py leaves the rest of the Answer.
        self.answers: list[tuple[Answer, str]] = []


class Activities(defaultdict[str, Activity]):
    """By top-level package."""

    def __init__(self) -> None:
        super().__init__(Activity)
        # The files of the project and of packages that any of them has read.
        self.files_read: set[str] = set()

    def of_caller(self) -> Activity:
        return self[callers.calling_package()]
