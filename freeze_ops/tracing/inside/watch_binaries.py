"""Noting the shared libraries that the app opens.

Here it is known which package asked. The process's map of its memory is read too, as it ends, for a trace in which
system calls are not watched.
"""

from __future__ import annotations

import atexit
import os
import sys
from typing import Any, NoReturn

from ...runtime import adapters, callers, patch_function
from ..events import Mapped, OpenedBinary
from ..journal import Journal
from .activity import doing_own_work, is_own_work


def watch_binaries(journal: Journal) -> None:
    def on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "ctypes.dlopen":
            note_opened(arguments[0])
        elif event == "import":  # with a path only for an extension module
            note_opened(arguments[1])

    def note_opened(path: Any) -> None:
        if not isinstance(path, str | os.PathLike) or not os.path.dirname(path) or is_own_work.get():
            return
        package = callers.calling_package()
        # A library that has an adapter builds and opens things in its own cache, and a bundle provides for that.
        journal.add(OpenedBinary(os.path.abspath(path), "" if package in adapters.ADAPTERS else package))

    def note_mapped() -> None:
        with doing_own_work():
            for path in _mapped_binaries():
                journal.add(Mapped(path))

    real_exit = os._exit

    def exit_at_once(status: int) -> NoReturn:
        note_mapped()
        real_exit(status)

    sys.addaudithook(on_audit_event)
    atexit.register(note_mapped)
    patch_function(os, "_exit", exit_at_once)


def _mapped_binaries() -> set[str]:
    """Return the files whose code this process has loaded, on a system that says."""
    try:
        with open("/proc/self/maps", "rb") as maps:
            lines = os.fsdecode(maps.read()).splitlines()
    except OSError:
        return set()
    paths = set()
    for line in lines:
        _, permissions, _, _, _, *path = line.split(maxsplit=5)
        if "x" in permissions and path and path[0].startswith("/"):
            paths.add(path[0])
    return paths
