"""Watching a run below Python, on Linux.

A seccomp filter stops each of the run's processes at the few system calls that name a file or a host. A process of
ours, attached with ptrace, reads the name and lets it go on. So native code and static programs are seen too.

    launcher.py    starts that process, puts the filter on itself, and becomes the app
    calls.py       which calls stop, and the filter
    ptrace.py      following the processes
    process.py     reading and changing a stopped one
    notes.py       writing what their calls mean in a journal
    breakpoints.py seeing which shared libraries they call
    compilers.py   seeing what the compilers among them read and make
    privileged.py  running a setuid program outside the filter, under which it would have no privileges

The kernel can also hand such calls to a listener without ptrace. But a signal then interrupts the wait, and the app's
`open` or `stat` fails with EINTR.
"""

from __future__ import annotations

import os
import sys

# What `ps` calls the watching process.
WATCHER_NAME = "freeze-ops-eye"

# A traced thread speaks to the watcher by testing for a path that starts so, and that cannot exist.
MESSAGE = "/dev/null/freeze-ops/"
# What it does from now on is ours, or is the app's again; or the folder that follows is one of the app's packages.
PAUSE, RESUME, PACKAGE = "pause", "resume", "package"
# As it was before the tracer wrapped it.
_test_for = os.access


def launcher_command() -> list[str]:
    """Return the words that go before a command, for it to be watched."""
    return [sys.executable, "-I", "-S", os.path.join(os.path.dirname(__file__), "launcher.py")]


def tell_watcher(message: str) -> None:
    """Send one of the messages above from a traced thread. With no watcher it has no effect."""
    if sys.platform == "linux":
        _test_for(MESSAGE + message, os.F_OK)
