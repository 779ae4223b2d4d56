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

from typing import TYPE_CHECKING

from .access import Access

if TYPE_CHECKING:  # each can be imported only on its own system
    from . import calls, layer, process, ptrace

__all__ = ["WATCHER_NAME", "Access", "calls", "layer", "process", "ptrace"]

# What `ps` calls the watching process.
WATCHER_NAME = "freeze-ops-eye"
