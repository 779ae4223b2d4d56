"""Keeping loads apart from each other and from forks, in ways that cannot hang.

This is imported before any load, and so uses nothing that takes time to import.
"""

import _thread
import importlib._bootstrap
import os
import time

# A load that takes longer may be waiting for the thread that is forking.
_MOST_FORK_DELAY_SECONDS = 10

# How deep in loads each thread is.
_depths: "dict[int, int]" = {}
_gate = _thread.allocate_lock()
_gate_holder = 0


class NoForks:
    """A `with` block during which another thread's fork waits.

    The child would have only half of what was being loaded, and import locks that nobody will release.
    """

    def __enter__(self) -> None:
        thread = _thread.get_ident()
        if thread in _depths or thread == _gate_holder:
            _depths[thread] = _depths.get(thread, 0) + 1
            return
        with _gate:
            _depths[thread] = 1

    def __exit__(self, *_: object) -> None:
        thread = _thread.get_ident()
        _depths[thread] -= 1
        if not _depths[thread]:
            del _depths[thread]


class OneAtATime:
    """A `with` block that one thread at a time is in for each name, unless waiting would be a deadlock.

    An op may import modules as it starts, and a module may load ops. So this is one of Python's own import locks,
    among which it looks for deadlocks.
    """

    def __init__(self, name: str) -> None:
        self._lock = vars(importlib._bootstrap)["_get_module_lock"](f"freeze-ops {os.getpid()} {name}")
        self._is_held = False

    def __enter__(self) -> None:
        try:
            self._is_held = self._lock.acquire()
        except vars(importlib._bootstrap)["_DeadlockError"]:
            self._is_held = False

    def __exit__(self, *_: object) -> None:
        if self._is_held:
            self._lock.release()


def _wait_for_loads() -> None:
    global _gate_holder
    _gate.acquire()
    _gate_holder = _thread.get_ident()
    deadline = time.monotonic() + _MOST_FORK_DELAY_SECONDS
    while set(_depths.copy()) - {_gate_holder} and time.monotonic() < deadline:
        time.sleep(0.001)


def _let_loads_start() -> None:
    global _gate_holder
    if _gate_holder == _thread.get_ident():
        _gate_holder = 0
        _gate.release()


def _forget_other_threads() -> None:
    for thread in set(_depths) - {_thread.get_ident()}:
        del _depths[thread]
    _let_loads_start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_wait_for_loads, after_in_parent=_let_loads_start, after_in_child=_forget_other_threads)
