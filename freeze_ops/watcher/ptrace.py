"""Following a process and all that it starts, and passing on their signals as if nothing were attached."""

from __future__ import annotations

import ctypes
import os
import signal
import struct
from collections.abc import Sequence
from typing import NamedTuple

from . import process
from .calls import LIBC, Stops, check, numbers

_CONTINUE, _FINISH_CALL, _SEIZE, _LISTEN = 7, 24, 0x4206, 0x4208
_SET_OPTIONS, _GET_EVENTS_NUMBER, _GET_REGISTERS, _SET_REGISTERS = 0x4200, 0x4201, 0x4204, 0x4205
_FORK, _VFORK, _CLONE, _EXEC, _EXIT, _SECCOMP, _STOP = 1, 2, 3, 4, 6, 7, 128
# With this option, a thread that has finished a call stops with a signal that no other stop has.
_MARK_CALLS, _CALL_FINISHED = 1, 0x80 | signal.SIGTRAP
_OPTIONS = _MARK_CALLS + sum(1 << event for event in (_FORK, _VFORK, _CLONE, _EXEC, _SECCOMP))
_THREADS_TOO = 0x40000000
# The sets of registers: the general ones, and on Arm the one that has only the call's number.
_GENERAL, _ARMS_CALL_NUMBER = 1, 0x404
# A function may keep its data in this many bytes below its stack.
_RED_ZONE = 128


class _Registers(NamedTuple):
    """How many general registers a machine has, and which is which."""

    total: int
    number: int
    arguments: tuple[int, ...]
    result: int
    stack: int
    next_address: int


_IS_ARM = os.uname().machine == "aarch64"
_AT = (
    _Registers(34, 8, (0, 1, 2, 3, 4, 5), 0, 31, 32)
    if _IS_ARM
    else _Registers(27, 15, (14, 13, 12, 7, 9, 8), 10, 19, 16)
)

_ptrace = LIBC.ptrace
_ptrace.argtypes = (ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p)
# Those of the thread that is being dealt with. There is one at a time.
_registers = (ctypes.c_uint64 * _AT.total)()
_vector = (ctypes.c_size_t * 2)(ctypes.addressof(_registers), ctypes.sizeof(_registers))


class Call:
    """A system call at which a thread has stopped."""

    def __init__(self, thread: int, name: str) -> None:
        self.thread = thread
        self.name = name
        # As the app gave them.
        self.arguments = [_registers[index] for index in _AT.arguments]
        self.is_changed = False
        self._free_address = _registers[_AT.stack] - _RED_ZONE

    def answer(self, result: int) -> None:
        """Have the call return this, or a negative errno, and do nothing."""
        _registers[_AT.result] = result
        if _IS_ARM:
            none = ctypes.c_int(-1)
            _ptrace(_SET_REGISTERS, self.thread, _ARMS_CALL_NUMBER, (ctypes.c_size_t * 2)(ctypes.addressof(none), 4))
        else:
            _registers[_AT.number] = -1
        _ptrace(_SET_REGISTERS, self.thread, _GENERAL, _vector)
        self.is_changed = False

    def change(self, values: dict[int, bytes | int]) -> None:
        """Give some of the arguments other values. Bytes are put below the thread's stack, and passed by address."""
        for argument, value in values.items():
            if isinstance(value, bytes):
                self._free_address = (self._free_address - len(value)) & ~15
                process.write_memory(self.thread, {self._free_address: value})
            _registers[_AT.arguments[argument]] = self._free_address if isinstance(value, bytes) else value
        check(_ptrace(_SET_REGISTERS, self.thread, _GENERAL, _vector))
        self.is_changed = True

    def restore(self) -> None:
        """Put the arguments back once it has finished. Compiled code counts on a call to keep them."""
        for index, value in zip(_AT.arguments, self.arguments, strict=True):
            if index != _AT.result:
                _registers[index] = value
        _ptrace(_SET_REGISTERS, self.thread, _GENERAL, _vector)


class Listener:
    """Is told of each thread while that is stopped."""

    stops: Stops

    def on_call(self, call: Call) -> bool:
        """Return whether `on_result` is to follow."""
        return False

    def on_result(self, thread: int, result: int) -> None:
        pass

    def on_trap(self, thread: int, next_address: int) -> int | None:
        """Return the address to go on from, or None if the SIGTRAP is the app's own."""
        return None

    def on_new_thread(self, thread: int, creator: int | None) -> None:
        """Is called twice, in either order: as the creator stops, and with no creator as the thread itself does."""

    def on_new_program(self, thread: int) -> bool:
        """Return whether `on_exit` is to be called for it, and for those that it starts."""
        return False

    def on_exit(self, thread: int, status: int) -> None:
        """Is called before its parent can know that it has ended."""

    def on_end(self, thread: int) -> None:
        pass


def attach(pid: int) -> None:
    """Attach to a process, or raise OSError and leave it as it was."""
    check(_ptrace(_SEIZE, pid, None, _OPTIONS))


class Follower:
    def __init__(self, listeners: Sequence[Listener]) -> None:
        """Each call goes to the listeners in this order."""
        self._listeners = listeners
        self._names = {number: name for name, number in numbers().items()}
        # The call that each thread is in the middle of, and who waits for its result.
        self._unfinished: dict[int, tuple[Call, list[Listener]]] = {}

    def follow(self) -> None:
        """Return once the last process has ended."""
        while True:
            try:
                thread, status = os.waitpid(-1, _THREADS_TOO)
            except ChildProcessError:
                return
            event, signal_number = status >> 16, os.WSTOPSIG(status)
            if not os.WIFSTOPPED(status):
                self._on_end(thread)
            elif event == _SECCOMP:
                _ptrace(_FINISH_CALL if self._on_call(thread) else _CONTINUE, thread, None, None)
            elif event == _STOP and signal_number != signal.SIGTRAP:  # as after Ctrl-Z: it stays so until a SIGCONT
                _ptrace(_LISTEN, thread, None, None)
            elif event:
                self._on_event(thread, event)
                _ptrace(_CONTINUE, thread, None, None)
            else:
                _ptrace(_CONTINUE, thread, None, self._signal_to_pass_on(thread, signal_number))

    def _on_call(self, thread: int) -> bool:
        """Return whether the thread must stop again when the call has finished."""
        if not _read_registers(thread):
            return False
        call = Call(thread, self._names.get(_registers[_AT.number], ""))
        waiting = []
        for listener in self._listeners:
            if call.name in listener.stops and listener.on_call(call):
                waiting.append(listener)
        if not waiting and not call.is_changed:
            return False
        self._unfinished[thread] = (call, waiting)
        return True

    def _signal_to_pass_on(self, thread: int, signal_number: int) -> int:
        """Deal with a stop that may be of our own making. Return the signal that the thread is to get, or 0."""
        if signal_number not in (_CALL_FINISHED, signal.SIGTRAP):
            return signal_number
        if not _read_registers(thread):
            return 0
        if signal_number == _CALL_FINISHED:
            call, waiting = self._unfinished.pop(thread)
            if call.is_changed:
                call.restore()
            for listener in waiting:
                listener.on_result(thread, ctypes.c_int64(_registers[_AT.result]).value)
            return 0
        for listener in self._listeners:
            address = listener.on_trap(thread, _registers[_AT.next_address])
            if address is not None:
                _registers[_AT.next_address] = address
                _ptrace(_SET_REGISTERS, thread, _GENERAL, _vector)
                return 0
        return signal_number

    def _on_event(self, thread: int, event: int) -> None:
        if event == _EXEC:
            self._forget(thread)
            wants_exit = [listener.on_new_program(thread) for listener in self._listeners]
            _ptrace(_SET_OPTIONS, thread, None, _OPTIONS + (any(wants_exit) << _EXIT))
            return
        message = ctypes.create_string_buffer(8)
        if event != _STOP and _ptrace(_GET_EVENTS_NUMBER, thread, None, message) != 0:
            return
        (number,) = struct.unpack("Q", message)
        for listener in self._listeners:
            if event == _STOP:
                listener.on_new_thread(thread, None)
            elif event == _EXIT:
                listener.on_exit(thread, os.waitstatus_to_exitcode(number))
            else:
                listener.on_new_thread(number, thread)

    def _on_end(self, thread: int) -> None:
        self._forget(thread)
        for listener in self._listeners:
            listener.on_end(thread)

    def _forget(self, thread: int) -> None:
        process.forget(thread)
        self._unfinished.pop(thread, None)


def _read_registers(thread: int) -> bool:
    """Return False if the thread has been killed."""
    return bool(_ptrace(_GET_REGISTERS, thread, _GENERAL, _vector) == 0)
