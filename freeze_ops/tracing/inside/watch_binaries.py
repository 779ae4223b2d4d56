"""Noting the shared libraries that the app opens.

Native code opens them unseen, so the process's map of its memory is read as it ends. run.py reads that from
outside too, now and then, for a process that is killed.
"""

from __future__ import annotations

import atexit
import os
import sys
from typing import Any, NoReturn

from ...runtime import adapters, callers
from ..journal import MAPPED, OPENED_BINARY, Journal, mapped_binaries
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
        journal.add(OPENED_BINARY, os.path.abspath(path), "" if package in adapters.ADAPTERS else package)

    def note_mapped() -> None:
        with doing_own_work():
            for path in mapped_binaries(os.getpid()):
                journal.add(MAPPED, path)

    real_exit = os._exit

    def exit_at_once(status: int) -> NoReturn:
        note_mapped()
        real_exit(status)

    sys.addaudithook(on_audit_event)
    atexit.register(note_mapped)
    os._exit = exit_at_once
