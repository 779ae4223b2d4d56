"""The numbers of system calls, and the seccomp filter that stops a process at some of them."""

from __future__ import annotations

import ctypes
import errno
import functools
import os
import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

# Each call's number on x86-64, and on 64-bit Arm, which lacks the older ones.
_NUMBERS = """
    open 2  stat 4  lstat 6  mmap 9 222  ioctl 16 29  access 21  connect 42 203  sendto 44 206  sendmsg 46 211
    bind 49 200  execve 59 221  truncate 76 45  getcwd 79 17  chdir 80 49  rename 82  mkdir 83  rmdir 84  creat 85
    link 86  unlink 87  symlink 88  readlink 89  chmod 90  fchmod 91 52  chown 92  fchown 93 55  lchown 94  utime 132
    mknod 133  uselib 134  statfs 137 43  pivot_root 155 41  prctl 157 167  chroot 161 51  acct 163 89  mount 165 40
    umount2 166 39  swapon 167 224  quotactl 179 60  setxattr 188 5  lsetxattr 189 6  fsetxattr 190 7  getxattr 191 8
    lgetxattr 192 9  listxattr 194 11  llistxattr 195 12  removexattr 197 14  lremovexattr 198 15  fremovexattr 199 16
    utimes 235  inotify_add_watch 254 27  openat 257 56  mkdirat 258 34  mknodat 259 33  fchownat 260 54  futimesat 261
    newfstatat 262 79  unlinkat 263 35  renameat 264 38  linkat 265 37  symlinkat 266 36  readlinkat 267 78
    fchmodat 268 53  faccessat 269 48  utimensat 280 88  fanotify_mark 301 263  name_to_handle_at 303 264
    open_by_handle_at 304 265  sendmmsg 307 269  renameat2 316 276  seccomp 317 277  execveat 322 281  statx 332 291
    io_uring_setup 425 425  open_tree 428 428  move_mount 429 429  fsopen 430 430  fspick 433 433  openat2 437 437
    faccessat2 439 439  mount_setattr 442 442  fchmodat2 452 452
"""
# Later calls than this may take paths in ways that we do not know.
_LAST_KNOWN = 462
# For each machine, its column above and its code in a filter.
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}

# A filter's instructions and results, and where in its input things are.
_LOAD, _IF_EQUAL, _IF_GREATER, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x25, 0x45, 0x06
_ALLOW, _STOP, _NO_SUCH_CALL = 0x7FFF0000, 0x7FF00000, 0x50000 | errno.ENOSYS
_NUMBER_AT, _MACHINE_AT, _ARGUMENTS_AT = 0, 4, 16
_SET_FILTER = 1
# Without it, older kernels turn on a defence against speculation that slows the app. gVisor refuses it.
_KEEP_SPECULATION = 4
_PR_SET_NO_NEW_PRIVS = 38
PR_SET_DUMPABLE = 4

LIBC = ctypes.CDLL(None, use_errno=True)


class Test(NamedTuple):
    """A test of the low half of one of a call's arguments."""

    argument: int
    value: int
    # Otherwise it asks whether the argument has any of the value's bits.
    is_equality: bool = False
    wanted: bool = True


# The calls that a listener wants to stop at, each with the tests that a use of it must pass.
Stops = Mapping[str, Sequence[Test]]


def check(result: int) -> None:
    """Raise the OSError of a call to the C library that failed."""
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@functools.cache
def numbers() -> dict[str, int]:
    """Return the number of each call that this machine has."""
    column, _ = _this_machine()
    by_name = {}
    for row in _NUMBERS.replace("\n", "  ").split("  "):
        words = row.split()
        if len(words) > column + 1:
            by_name[words[0]] = int(words[column + 1])
    return by_name


def install_filter(stops: Stops, refused: Sequence[str]) -> None:
    """Make this process, and all that it starts, stop at some calls. With nothing attached those would fail.

    The `refused` calls seem not to exist. If there are any, so do those of later kernels and of other machines.
    """
    code = _filter_code(stops, refused)
    instructions = ctypes.create_string_buffer(b"".join(code))
    program = struct.pack("HP", len(code), ctypes.addressof(instructions))

    def install() -> bool:
        return any(
            LIBC.syscall(numbers()["seccomp"], _SET_FILTER, flag, program) == 0 for flag in (_KEEP_SPECULATION, 0)
        )

    if not install():  # only root may do it and keep setuid programs working
        check(LIBC.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
        check(0 if install() else -1)


def _this_machine() -> tuple[int, int]:
    name = os.uname().machine
    if name not in _MACHINES:
        raise OSError(errno.ENOSYS, f"its calls are not known on {name}")
    return _MACHINES[name]


def _filter_code(stops: Stops, refused: Sequence[str]) -> list[bytes]:
    allow, stop, refuse = (_instruction(_RETURN, result) for result in (_ALLOW, _STOP, _NO_SUCH_CALL))
    unknown = refuse if refused else allow
    _, machine = _this_machine()
    code = [_instruction(_LOAD, _MACHINE_AT), _instruction(_IF_EQUAL, machine, skip_if_so=1), unknown]
    code += [_instruction(_LOAD, _NUMBER_AT), _instruction(_IF_GREATER, _LAST_KNOWN, skip_if_not=1), unknown]
    for name, number in numbers().items():
        if name in refused:
            block = [refuse]
        elif name in stops:
            block = [*_code_for(stops[name]), stop, allow]
        else:
            continue
        code += [_instruction(_IF_EQUAL, number, skip_if_not=len(block)), *block]
    return [*code, allow]


def _code_for(tests: Sequence[Test]) -> list[bytes]:
    """Return code that skips the instruction after it, unless all the tests pass."""
    code: list[bytes] = []
    for test in reversed(tests):
        skip = len(code) + 1
        jumps = {"skip_if_not": skip} if test.wanted else {"skip_if_so": skip}
        comparison = _instruction(_IF_EQUAL if test.is_equality else _IF_ANY_BIT, test.value, **jumps)
        code = [_instruction(_LOAD, _ARGUMENTS_AT + 8 * test.argument), comparison, *code]
    return code


def _instruction(operation: int, value: int, *, skip_if_so: int = 0, skip_if_not: int = 0) -> bytes:
    return struct.pack("HBBI", operation, skip_if_so, skip_if_not, value)
