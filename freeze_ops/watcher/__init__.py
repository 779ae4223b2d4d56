"""A process that sits outside a run and stops it at system calls, to watch it or to confine it. Linux only.

A seccomp filter stops each of the run's processes at the calls that a listener asks for. The watcher is attached with
ptrace, and can read a call, change it or answer it. It needs no privilege, and only the standard library.

    launcher.py   starts the watcher, puts the filter on itself, and becomes the app
    calls.py      the calls' numbers, and the filter
    ptrace.py     following the processes, and changing a stopped call
    process.py    reading and writing a stopped process
    redirect.py   the listener that confines a run
    layer.py      where that sends each path

The kernel can also hand such calls to a listener without ptrace. But a signal then interrupts the wait, and the app's
`open` or `stat` fails with EINTR.
"""

import enum
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # each can be imported only on its own system
    from . import calls, layer, process, ptrace

__all__ = ["WATCHER_NAME", "Access", "calls", "layer", "process", "ptrace"]

# What `ps` calls the watching process.
WATCHER_NAME = "freeze-ops-eye"


class Access(str, enum.Enum):
    """What a confined run can do with a path."""

    # It reads and writes the real thing.
    REAL = "real"
    # It sees all of it, and what it writes there goes to a layer that is thrown away.
    SHELTERED = "sheltered"
    # The same, but it sees nothing that was there before.
    HIDDEN = "hidden"
    # A new folder is in its place, which is thrown away too.
    EMPTY = "empty"
    READ_ONLY = "read-only"
    # It is not there, and cannot be made.
    ABSENT = "absent"

    @property
    def is_layered(self) -> bool:
        return self in (Access.SHELTERED, Access.HIDDEN, Access.EMPTY)
