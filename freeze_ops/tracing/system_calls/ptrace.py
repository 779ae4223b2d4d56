"""Following a process and all that it starts, and passing on their signals as if nothing were attached."""

from __future__ import annotations

import ctypes
import os
import signal
import struct
from collections.abc import Sequence
from typing import Protocol

from .calls import LIBC, check

_CONTINUE, _DETACH, _SEIZE, _INTERRUPT, _LISTEN = 7, 17, 0x4206, 0x4207, 0x4208
_WRITE_REGISTER, _FINISH_CALL = 6, 24
_SET_OPTIONS, _GET_EVENTS_NUMBER, _GET_CALL = 0x4200, 0x4201, 0x420E
_FORK, _VFORK, _CLONE, _EXEC, _EXIT, _SECCOMP, _STOP = 1, 2, 3, 4, 6, 7, 128
# With this option, a thread that has finished a call stops with a signal that no other stop has.
_MARK_CALLS, _CALL_FINISHED = 1, 0x80 | signal.SIGTRAP
_OPTIONS = _MARK_CALLS + sum(1 << event for event in (_FORK, _VFORK, _CLONE, _EXEC, _SECCOMP))
_THREADS_TOO = 0x40000000
# A call's number and its six arguments.
_CALL = struct.Struct("24x7Q")
# The address of a stopped thread's next instruction, and the result of the call that it has finished.
_POSITION = struct.Struct("8xQ8xq")
# Where x86-64 has that address among the registers.
_NEXT_ADDRESS_AT = 128

_ptrace = LIBC.ptrace
_ptrace.argtypes = (ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p)
_buffer = ctypes.create_string_buffer(_CALL.size)


class Listener(Protocol):
    """Is told of each thread while that is stopped."""

    def on_call(self, thread: int, number: int, arguments: Sequence[int]) -> bool:
        """Return whether `on_result` is to follow."""

    def on_result(self, thread: int, result: int) -> None: ...

    def on_trap(self, thread: int, next_address: int) -> int | None:
        """Return the address to go on from, or None if the SIGTRAP is the app's own."""

    def on_new_thread(self, thread: int, creator: int | None) -> None:
        """Is called twice, in either order: as the creator stops, and with no creator as the thread itself does."""

    def on_new_program(self, thread: int) -> bool:
        """Return whether `on_exit` is to be called for it, and for those that it starts."""

    def on_exit(self, thread: int, status: int) -> None:
        """Is called before its parent can know that it has ended."""

    def on_end(self, thread: int) -> None: ...


def attach(pid: int) -> None:
    """Attach to a process, or raise OSError and leave it as it was."""
    check(_ptrace(_SEIZE, pid, None, _OPTIONS))
    check(_ptrace(_INTERRUPT, pid, None, None))
    os.waitpid(pid, _THREADS_TOO)
    try:
        check(_ptrace(_GET_CALL, pid, _CALL.size, _buffer))  # which came with Linux 5.3
    except OSError:
        _ptrace(_DETACH, pid, None, None)
        raise
    _ptrace(_CONTINUE, pid, None, None)


def follow(listener: Listener) -> None:
    """Return once the last process has ended."""
    while True:
        try:
            thread, status = os.waitpid(-1, _THREADS_TOO)
        except ChildProcessError:
            return
        if not os.WIFSTOPPED(status):
            listener.on_end(thread)
            continue
        event, signal_number = status >> 16, os.WSTOPSIG(status)
        if event == _SECCOMP and _ptrace(_GET_CALL, thread, _CALL.size, _buffer) > 0:
            number, *arguments = _CALL.unpack_from(_buffer)
            if listener.on_call(thread, number, arguments):
                _ptrace(_FINISH_CALL, thread, None, None)
                continue
        elif not event and signal_number in (_CALL_FINISHED, signal.SIGTRAP):
            signal_number = _signal_left_by_trap(listener, thread, signal_number)
        elif event == _EXEC:
            _ptrace(_SET_OPTIONS, thread, None, _OPTIONS + (listener.on_new_program(thread) << _EXIT))
        elif event == _EXIT and _ptrace(_GET_EVENTS_NUMBER, thread, None, _buffer) == 0:
            listener.on_exit(thread, os.waitstatus_to_exitcode(struct.unpack_from("I", _buffer)[0]))
        elif event in (_FORK, _VFORK, _CLONE) and _ptrace(_GET_EVENTS_NUMBER, thread, None, _buffer) == 0:
            listener.on_new_thread(struct.unpack_from("Q", _buffer)[0], thread)
        elif event == _STOP and signal_number == signal.SIGTRAP:
            listener.on_new_thread(thread, None)
        elif event == _STOP:  # as after Ctrl-Z: it stays stopped until a SIGCONT
            _ptrace(_LISTEN, thread, None, None)
            continue
        _ptrace(_CONTINUE, thread, None, None if event else signal_number)


def _signal_left_by_trap(listener: Listener, thread: int, signal_number: int) -> int:
    """Deal with a stop that may be of our own making. Return the signal that the thread is to get, or 0."""
    if _ptrace(_GET_CALL, thread, _CALL.size, _buffer) <= 0:  # it has been killed
        return 0
    next_address, result = _POSITION.unpack_from(_buffer)
    if signal_number == _CALL_FINISHED:
        listener.on_result(thread, result)
        return 0
    address = listener.on_trap(thread, next_address)
    if address is None:
        return signal_number
    _ptrace(_WRITE_REGISTER, thread, _NEXT_ADDRESS_AT, address)
    return 0
