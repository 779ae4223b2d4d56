"""Start the watching process, and then become the app.

usage: python -I -S launcher.py COMMAND...

The app keeps this process's id, parent, terminal and signals. The watcher ends when the last of its processes has.
"""

from __future__ import annotations

import ctypes
import os
import signal
import sys

if __name__ == "__main__":
    sys.path.append(os.path.abspath(os.path.join(__file__, "../../../..")))

from freeze_ops.tracing.events import Unseen, Watching
from freeze_ops.tracing.journal import Journal
from freeze_ops.tracing.system_calls import WATCHER_NAME, calls, ptrace
from freeze_ops.tracing.system_calls.notes import Notes
from freeze_ops.tracing.task import Task, current_task

_PR_SET_NAME = 15
# Where only a process's ancestors may attach to it, this lets one other do so.
_PR_SET_PTRACER = 0x59616D61


def main() -> None:
    task = current_task()
    try:
        _start_watcher(task)
        calls.install_filter()
        Journal(task.spool).add(Watching())
    except OSError as error:
        Journal(task.spool).add(Unseen(f"system calls, since this system refuses the watcher ({error.strerror})"))
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(sys.argv[1], sys.argv[1:])


def _start_watcher(task: Task) -> None:
    """Return once it is attached. It is a grandchild, since the app must find no child that it did not start."""
    app = os.getpid()
    notes = Notes(task)
    (from_watcher, to_app), (from_app, to_watcher) = os.pipe(), os.pipe()
    child = os.fork()
    if child == 0:
        try:
            if os.fork() == 0:
                os.close(to_watcher)
                _attach(app, from_app, to_app)
                _watch(notes)
        finally:
            os._exit(0)
    os.close(to_app)
    os.waitpid(child, 0)
    calls.LIBC.prctl(_PR_SET_PTRACER, ctypes.c_ulong(int(os.read(from_watcher, 32) or 0)))
    os.write(to_watcher, b"go")
    error = int(os.read(from_watcher, 32) or -1)
    if error:
        raise OSError(error, os.strerror(error))


def _attach(app: int, from_app: int, to_app: int) -> None:
    os.setsid()  # out of the reach of Ctrl-C
    calls.LIBC.prctl(_PR_SET_NAME, WATCHER_NAME.encode())
    os.write(to_app, str(os.getpid()).encode())
    os.read(from_app, 32)
    try:
        ptrace.attach(app)
    except OSError as error:
        os.write(to_app, str(error.errno).encode())
        raise
    os.write(to_app, b"0")


def _watch(notes: Notes) -> None:
    # It must keep none of the app's pipes open, and outlive any signal that is meant for the app.
    os.chdir("/")
    os.closerange(0, os.sysconf("SC_OPEN_MAX"))
    for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(ending, signal.SIG_IGN)
    ptrace.follow(notes)


if __name__ == "__main__":
    main()
