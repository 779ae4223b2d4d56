"""The system calls that are watched, and the seccomp filter that stops a process at them."""

from __future__ import annotations

import ctypes
import enum
import mmap
import os
import struct
from typing import NamedTuple

from ..journal import UNWATCHED_FLAG


class Action(enum.Enum):
    OPEN = enum.auto()
    # Its flags are in a structure.
    OPEN_HOW = enum.auto()
    WRITE = enum.auto()
    MAKE_FOLDER = enum.auto()
    TEST = enum.auto()
    CONNECT = enum.auto()
    SEND = enum.auto()
    MAP_CODE = enum.auto()
    # After it, the process's memory may be closed to the watcher.
    SHUT_OTHERS_OUT = enum.auto()


class Call(NamedTuple):
    # Its number on x86-64 and on 64-bit Arm, which lacks the older ones.
    numbers: tuple[int, int | None]
    action: Action
    # Which argument has the path or the address. If that is not the first, the one before it has the folder.
    argument: int = 0


# `stat` is left out. Python makes several for each module that it opens, and it opens nothing.
_CALLS = {
    "open": Call((2, None), Action.OPEN),
    "openat": Call((257, 56), Action.OPEN, 1),
    "openat2": Call((437, 437), Action.OPEN_HOW, 1),
    "creat": Call((85, None), Action.WRITE),
    "rename": Call((82, None), Action.WRITE, 1),
    "renameat": Call((264, 38), Action.WRITE, 3),
    "renameat2": Call((316, 276), Action.WRITE, 3),
    "mkdir": Call((83, None), Action.MAKE_FOLDER),
    "mkdirat": Call((258, 34), Action.MAKE_FOLDER, 1),
    "access": Call((21, None), Action.TEST),
    "faccessat": Call((269, 48), Action.TEST, 1),
    "faccessat2": Call((439, 439), Action.TEST, 1),
    "connect": Call((42, 203), Action.CONNECT, 1),
    # How glibc asks a name server.
    "sendmmsg": Call((307, 269), Action.SEND, 1),
    "mmap": Call((9, 222), Action.MAP_CODE),
    # This is for breakpoints.py, which knows x86-64 alone.
    "prctl": Call((157, None), Action.SHUT_OTHERS_OUT),
}
# Its second path has no folder before it.
RENAME = _CALLS["rename"]


class _Machine(NamedTuple):
    column: int
    audit_code: int
    seccomp_call: int


_MACHINES = {"x86_64": _Machine(0, 0xC000003E, 317), "aarch64": _Machine(1, 0xC00000B7, 277)}

# A filter's instructions and results, and where in its input things are.
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _STOP = 0x7FFF0000, 0x7FF00000
_NUMBER_AT, _MACHINE_AT, _ARGUMENTS_AT = 0, 4, 16
_SET_FILTER = 1
# Without it, older kernels turn on a defence against speculation that slows the app.
_KEEP_SPECULATION = 4
_PR_SET_DUMPABLE, _PR_SET_NO_NEW_PRIVS = 4, 38

LIBC = ctypes.CDLL(None, use_errno=True)


def check(result: int) -> None:
    """Raise the OSError of a call to the C library that failed."""
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def calls_by_number() -> dict[int, Call]:
    calls = {}
    for call in _CALLS.values():
        number = call.numbers[_this_machine().column]
        if number is not None:
            calls[number] = call
    return calls


def install_filter() -> None:
    """Make this process, and all that it starts, stop at the calls. With nothing attached they would fail."""
    code = _filter_code()
    instructions = ctypes.create_string_buffer(b"".join(code))
    program = struct.pack("HP", len(code), ctypes.addressof(instructions))
    arguments = (_this_machine().seccomp_call, _SET_FILTER, _KEEP_SPECULATION, program)
    if LIBC.syscall(*arguments) < 0:  # only root may do it and keep setuid programs working
        check(LIBC.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
        check(LIBC.syscall(*arguments))


def _this_machine() -> _Machine:
    name = os.uname().machine
    if name not in _MACHINES:
        raise OSError(0, f"its calls are not known on {name}")
    return _MACHINES[name]


def _filter_code() -> list[bytes]:
    allow, stop = _instruction(_RETURN, _ALLOW), _instruction(_RETURN, _STOP)
    code = [_instruction(_LOAD, _MACHINE_AT), _instruction(_IF_EQUAL, _this_machine().audit_code, skip_if_so=1), allow]
    code.append(_instruction(_LOAD, _NUMBER_AT))
    for number, call in calls_by_number().items():
        block = [*_conditions_of(call), stop, allow]
        code += [_instruction(_IF_EQUAL, number, skip_if_not=len(block)), *block]
    return [*code, allow]


def _conditions_of(call: Call) -> list[bytes]:
    """Return code that skips the instruction after it, unless this use of the call is to be watched."""
    if call is _CALLS["openat"]:
        return [_load_argument(2), _instruction(_IF_ANY_BIT, UNWATCHED_FLAG, skip_if_so=1)]
    if call is _CALLS["mmap"]:
        is_code = [_load_argument(2), _instruction(_IF_ANY_BIT, mmap.PROT_EXEC, skip_if_not=3)]
        return [*is_code, _load_argument(3), _instruction(_IF_ANY_BIT, mmap.MAP_PRIVATE, skip_if_not=1)]
    if call is _CALLS["prctl"]:
        return [_load_argument(0), _instruction(_IF_EQUAL, _PR_SET_DUMPABLE, skip_if_not=1)]
    return []


def _load_argument(number: int) -> bytes:
    return _instruction(_LOAD, _ARGUMENTS_AT + 8 * number)


def _instruction(operation: int, value: int, *, skip_if_so: int = 0, skip_if_not: int = 0) -> bytes:
    return struct.pack("HBBI", operation, skip_if_so, skip_if_not, value)
