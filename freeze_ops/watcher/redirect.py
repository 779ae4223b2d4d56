"""Confining a run from its system calls: each path goes through the Layer, and the network may be refused."""

from __future__ import annotations

import errno
import ipaddress
import os
import re
import socket
import stat
import struct
import sys
from collections.abc import Callable
from typing import NamedTuple

from . import process
from .access import Access
from .calls import PR_SET_DUMPABLE, Test
from .layer import Layer, Spot, failure
from .ptrace import Call, Listener

_NO_FOLLOW, _FOLLOW, _EMPTY_PATH, _DONT_FOLLOW_WATCH = 0x100, 0x400, 0x1000, 0x2000000
_EXCHANGE = 2
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
# The request by which chattr changes a file, even one that is open only for reading.
_SET_FLAGS = Test(1, 0x40086602, is_equality=True)
_LONGEST_SOCKET_PATH = 107
_MESSAGE_HEADER = struct.Struct("QI52x")

# These take paths in ways that we do not follow. Each has a fallback, or is for an administrator.
REFUSED = (
    *("openat2", "io_uring_setup", "name_to_handle_at", "open_by_handle_at", "fanotify_mark", "uselib", "acct"),
    *("chroot", "pivot_root", "mount", "umount2", "open_tree", "move_mount", "fsopen", "fspick", "mount_setattr"),
    *("swapon", "quotactl"),
)


class _Path(NamedTuple):
    """One of a call's paths."""

    # The method that says where it must lead.
    use: str
    argument: int = 0
    # Whether the argument before it is the folder that it is relative to.
    has_folder: bool = False
    # Whether a link at its end is followed, and the argument and the flag that turn that around.
    follows: bool = True
    unless: tuple[int, int] = (0, 0)


def _at(use: str, argument: int = 1, *, follows: bool = True, unless: tuple[int, int] = (0, 0)) -> _Path:
    return _Path(use, argument, True, follows, unless)


_PATHS: dict[str, list[_Path]] = {
    "open": [_Path("_to_open", unless=(1, os.O_NOFOLLOW | os.O_EXCL))],
    "openat": [_at("_to_open", unless=(2, os.O_NOFOLLOW | os.O_EXCL))],
    "creat": [_Path("_to_open")],
    "execve": [_Path("_to_run")],
    "execveat": [_at("_to_run", unless=(4, _NO_FOLLOW))],
    **{name: [_Path("_to_read")] for name in ("stat", "statfs", "chdir", "getxattr", "listxattr")},
    **{name: [_Path("_to_read", follows=False)] for name in ("lstat", "lgetxattr", "llistxattr")},
    "newfstatat": [_at("_to_read", unless=(3, _NO_FOLLOW))],
    "statx": [_at("_to_read", unless=(2, _NO_FOLLOW))],
    "inotify_add_watch": [_Path("_to_watch", 1, unless=(2, _DONT_FOLLOW_WATCH))],
    "readlink": [_Path("_to_read_link", follows=False)],
    "readlinkat": [_at("_to_read_link", follows=False)],
    "access": [_Path("_to_test")],
    "faccessat": [_at("_to_test")],
    "faccessat2": [_at("_to_test", unless=(3, _NO_FOLLOW))],
    **{
        name: [_Path("_to_change")]
        for name in ("chmod", "chown", "truncate", "utime", "utimes", "setxattr", "removexattr")
    },
    **{name: [_Path("_to_change", follows=False)] for name in ("lchown", "lsetxattr", "lremovexattr")},
    **{name: [_at("_to_change")] for name in ("fchmodat", "futimesat")},
    **{name: [_at("_to_change", unless=(3, _NO_FOLLOW))] for name in ("fchmodat2", "utimensat")},
    "fchownat": [_at("_to_change", unless=(4, _NO_FOLLOW))],
    **{name: [_Path("_to_make", follows=False)] for name in ("mkdir", "mknod")},
    **{name: [_at("_to_make", follows=False)] for name in ("mkdirat", "mknodat")},
    "symlink": [_Path("_to_make", 1, follows=False)],
    "symlinkat": [_at("_to_make", 2, follows=False)],
    "link": [_Path("_to_link", follows=False), _Path("_to_make", 1, follows=False)],
    "linkat": [_at("_to_link", follows=False, unless=(4, _FOLLOW)), _at("_to_make", 3, follows=False)],
    **{name: [_Path("_to_remove", follows=False)] for name in ("unlink", "rmdir")},
    "unlinkat": [_at("_to_remove", follows=False)],
    "rename": [_Path("_to_move", follows=False), _Path("_to_move", 1, follows=False)],
    **{name: [_at("_to_move", follows=False), _at("_to_move", 3, follows=False)] for name in ("renameat", "renameat2")},
}


class _Answered(Exception):
    """The call is to return this exception's argument, and do nothing."""


class Redirector(Listener):
    def __init__(self, layer: Layer, *, has_network: bool) -> None:
        self._layer = layer
        self._has_network = has_network
        # The folders of sockets whose paths are too long, which stay open so as to have a short one.
        self._sockets_folders: dict[str, int] = {}
        # Whether the first path of the rename that is being looked at is in the layer.
        self._is_moving_layered = False
        self._handlers: dict[str, Callable[[Call], None]] = dict.fromkeys(_PATHS, self._on_paths)
        self._handlers |= dict.fromkeys(("fchmod", "fchown", "fsetxattr", "fremovexattr", "ioctl"), self._on_open_file)
        self._handlers |= dict.fromkeys(("bind", "connect", "sendto"), self._on_address)
        self._handlers |= {"getcwd": self._on_getcwd, "prctl": self._on_prctl}
        if not has_network:
            self._handlers |= dict.fromkeys(("sendmsg", "sendmmsg"), self._on_messages)
        self.stops = dict.fromkeys(self._handlers, ()) | {
            # With that flag, these are how glibc asks about a file that is open.
            "newfstatat": [Test(3, _EMPTY_PATH, wanted=False)],
            "statx": [Test(2, _EMPTY_PATH, wanted=False)],
            "sendto": [Test(5, 0, is_equality=True, wanted=False)],
            "ioctl": [_SET_FLAGS],
            "prctl": [Test(0, PR_SET_DUMPABLE, is_equality=True)],
        }

    def on_call(self, call: Call) -> bool:
        try:
            self._handlers[call.name](call)
        except _Answered as answered:
            call.answer(answered.args[0])
        except Exception as error:  # whatever it is, the call must not reach the real files
            call.answer(-(getattr(error, "errno", None) or errno.EIO))
        else:
            return call.name.startswith(("rename", "unlink", "rmdir"))
        return False

    def on_result(self, thread: int, result: int) -> None:
        self._layer.forget_folders()

    # Calls that take paths.

    def _on_paths(self, call: Call) -> None:
        changes: dict[int, bytes | int] = {}
        for path in _PATHS[call.name]:
            address = call.arguments[path.argument]
            text = process.read_text(call.thread, address) if address else ""
            folder = call.arguments[path.argument - 1] if path.has_folder else process.WORKING_FOLDER
            if text:
                destination = self._destination_of(call, path, text, folder)
            else:
                destination = self._destination_of_open_file(call, path, folder)
            if destination:
                changes[path.argument] = os.fsencode(destination) + b"\0"
        if changes:
            call.change(changes)

    def _destination_of(self, call: Call, path: _Path, text: str, folder: int) -> str:
        """Return the path to put in the place of one that a call has, or "" if that leads to the same."""
        given = process.full_path(call.thread, text, folder)
        flags_at, flags = path.unless
        follows = path.follows != bool(call.arguments[flags_at] & flags)
        # A slash or a dot at the end changes what some calls do.
        ending = "/." if text.endswith("/.") or text == "." else "/" if text.endswith("/") else ""
        follows |= ending == "/" and path.use in ("_to_read", "_to_open", "_to_change", "_to_test")
        spot = self._layer.find(self._layer.as_known(given), call.thread, follows=follows)
        actual: str = getattr(self, path.use)(call, path, spot)
        if actual + ending == given or actual == given:
            return ""
        # A program is told by which path it was started, and /proc/self is not the same for each thread.
        if (path.use == "_to_run" and os.path.realpath(given) == actual) or _is_same_in_proc(given, actual):
            return ""
        return actual + ending

    def _destination_of_open_file(self, call: Call, path: _Path, descriptor: int) -> str:
        """With an empty path, a call is about the file that is open as its folder."""
        if not path.has_folder or path.use not in ("_to_change", "_to_link") or process.is_working_folder(descriptor):
            return ""
        spot = self._real_file_behind(f"/proc/{call.thread}/fd/{descriptor & 0xFFFFFFFF}")
        return "" if spot is None else self._to_change(call, path, spot)

    def _to_read(self, call: Call, path: _Path, spot: Spot) -> str:
        return spot.actual

    def _to_watch(self, call: Call, path: _Path, spot: Spot) -> str:
        """What is watched must be the copy, to which the run's changes will go."""
        is_layered = spot.is_folder and self._layer.access_to(spot.path).is_layered
        return self._layer.for_content(spot) if is_layered else spot.actual

    def _to_read_link(self, call: Call, path: _Path, spot: Spot) -> str:
        if spot.path.startswith("/proc/") and spot.path.count("/") > 2 and stat.S_ISLNK(spot.mode):
            buffer, size = call.arguments[path.argument + 1 : path.argument + 3]
            target = os.fsencode(self._layer.as_known(os.readlink(spot.actual)))[:size]
            process.write_memory(call.thread, {buffer: target})
            raise _Answered(len(target))
        return spot.actual

    def _to_test(self, call: Call, path: _Path, spot: Spot) -> str:
        asks_to_write = call.arguments[path.argument + 1] & os.W_OK
        if asks_to_write and (spot.is_folder or stat.S_ISREG(spot.mode)):
            self._is_layered(spot)
        return spot.actual

    def _to_run(self, call: Call, path: _Path, spot: Spot) -> str:
        """The kernel looks for a program's interpreter by itself."""
        interpreter = _interpreter_of(spot.actual) if stat.S_ISREG(spot.mode) else ""
        if interpreter.startswith("/") and not self._layer.find(interpreter, call.thread).mode:
            raise failure(errno.ENOENT)
        return spot.actual

    def _to_open(self, call: Call, path: _Path, spot: Spot) -> str:
        flags = os.O_CREAT | os.O_WRONLY | os.O_TRUNC if call.name == "creat" else call.arguments[path.argument + 1]
        if not spot.mode and flags & os.O_CREAT:
            return self._to_make(call, path, spot)
        if not flags & _WRITING or flags & os.O_PATH or (flags & os.O_CREAT and flags & os.O_EXCL):
            return spot.actual
        if stat.S_ISLNK(spot.mode) and spot.path.startswith("/proc/"):
            is_open_for_writing = spot.mode & stat.S_IWUSR
            spot = (None if is_open_for_writing else self._real_file_behind(spot.path)) or spot
        is_nameless_file = spot.is_folder and flags & os.O_TMPFILE == os.O_TMPFILE
        if not (stat.S_ISREG(spot.mode) or is_nameless_file) or not self._is_layered(spot):
            return spot.actual
        if not os.access(spot.actual, os.W_OK):
            raise failure(errno.EACCES)
        return self._layer.for_content(spot, keeps_content=not flags & os.O_TRUNC)

    def _to_change(self, call: Call, path: _Path, spot: Spot) -> str:
        if stat.S_ISLNK(spot.mode) and spot.path.startswith("/proc/"):
            spot = self._real_file_behind(spot.path) or spot
        return self._layer.for_content(spot) if spot.mode and self._is_layered(spot) else spot.actual

    def _to_link(self, call: Call, path: _Path, spot: Spot) -> str:
        """A second name for a real file would let the run write that."""
        if self._layer.access_to(spot.path) in (Access.READ_ONLY, Access.ABSENT) and spot.mode:
            raise failure(errno.EXDEV)
        return self._to_change(call, path, spot)

    def _to_make(self, call: Call, path: _Path, spot: Spot) -> str:
        if spot.mode:
            raise failure(errno.EEXIST)
        return self._layer.for_name(spot.path) if self._is_layered(spot) else spot.actual

    def _to_remove(self, call: Call, path: _Path, spot: Spot) -> str:
        if not spot.mode or not self._is_layered(spot):
            return spot.actual
        if spot.is_folder:  # which may go only if it is empty
            self._layer.complete(spot)
        return self._layer.for_name(spot.path)

    def _to_move(self, call: Call, path: _Path, spot: Spot) -> str:
        is_layered = self._is_layered(spot)
        if path is _PATHS[call.name][0]:
            self._is_moving_layered = is_layered
            return self._layer.for_move(spot) if is_layered and spot.mode else spot.actual
        if is_layered != self._is_moving_layered:
            raise failure(errno.EXDEV)
        if is_layered and call.name == "renameat2" and call.arguments[4] & _EXCHANGE:
            return self._layer.for_move(spot)
        return self._to_remove(call, path, spot) if spot.mode else self._to_make(call, path, spot)

    def _is_layered(self, spot: Spot) -> bool:
        """Return whether a change goes to the layer, and not to the real thing. Raise OSError if it may do neither."""
        access = self._layer.access_to(spot.path)
        if access in (Access.READ_ONLY, Access.ABSENT):
            raise failure(errno.EROFS)
        return access.is_layered

    def _real_file_behind(self, link: str) -> Spot | None:
        """Return the file or folder that a link under /proc leads to, unless the run may change that as it is."""
        target = os.readlink(link)
        if not target.startswith("/") or self._layer.as_known(target) != target or not os.stat(link).st_nlink:
            return None
        spot = self._layer.find(target, follows=False)
        if not spot.mode:  # the run has removed or moved it
            raise failure(errno.ENOENT)
        return spot if spot.is_folder or stat.S_ISREG(spot.mode) else None

    # Other calls.

    def _on_open_file(self, call: Call) -> None:
        """These change a file even if it is open only for reading."""
        spot = self._real_file_behind(f"/proc/{call.thread}/fd/{call.arguments[0] & 0xFFFFFFFF}")
        if spot is None or not self._is_layered(spot):
            return
        if call.name == "fchmod":
            os.chmod(self._layer.for_content(spot), stat.S_IMODE(call.arguments[1] & 0xFFFF))
        elif call.name == "fchown":
            os.chown(self._layer.for_content(spot), *(each & 0xFFFFFFFF for each in call.arguments[1:3]))
        else:
            raise failure(errno.ENOTSUP)
        raise _Answered(0)

    def _on_getcwd(self, call: Call) -> None:
        actual = os.readlink(f"/proc/{call.thread}/cwd")
        known = os.fsencode(self._layer.as_known(actual)) + b"\0"
        if not os.path.isdir(actual):
            return
        if len(known) > call.arguments[1]:
            raise failure(errno.ERANGE)
        process.write_memory(call.thread, {call.arguments[0]: known})
        raise _Answered(len(known))

    def _on_prctl(self, call: Call) -> None:
        """A process that shut others out of its memory could name no more paths."""
        raise _Answered(0)

    def _on_address(self, call: Call) -> None:
        argument = 4 if call.name == "sendto" else 1
        if not call.arguments[argument]:
            return
        address = process.read_memory(call.thread, call.arguments[argument], min(call.arguments[argument + 1], 128))
        name = os.fsdecode(address[2:].partition(b"\0")[0])
        if _family_of(address) == socket.AF_UNIX and name:
            given = process.full_path(call.thread, name)
            spot = self._layer.find(self._layer.as_known(given), call.thread, follows=call.name != "bind")
            actual = self._to_make(call, _Path(""), spot) if call.name == "bind" and not spot.mode else spot.actual
            if actual != given:
                address = address[:2] + self._short_name_of(actual) + b"\0"
                call.change({argument: address, argument + 1: len(address)})
        elif call.name != "bind":
            self._check_host(address)

    def _on_messages(self, call: Call) -> None:
        count = min(call.arguments[2], 1024) if call.name == "sendmmsg" else 1
        for number in range(count):
            header = process.read_memory(call.thread, call.arguments[1] + number * _MESSAGE_HEADER.size, 12)
            address, size = struct.unpack("QI", header)
            if address and size:
                self._check_host(process.read_memory(call.thread, address, min(size, 128)))

    def _check_host(self, address: bytes) -> None:
        family = _family_of(address)
        if self._has_network or family not in (socket.AF_INET, socket.AF_INET6):
            return
        host = ipaddress.ip_address(address[4:8] if family == socket.AF_INET else address[8:24])
        host = getattr(host, "ipv4_mapped", None) or host
        if not host.is_loopback and not host.is_unspecified:
            raise failure(errno.ENETUNREACH)

    def _short_name_of(self, path: str) -> bytes:
        folder, name = os.path.split(path)
        if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
            return os.fsencode(path)
        if folder not in self._sockets_folders or not os.fstat(self._sockets_folders[folder]).st_nlink:
            self._sockets_folders[folder] = os.open(folder, os.O_PATH)
        return os.fsencode(f"/proc/{os.getpid()}/fd/{self._sockets_folders[folder]}/{name}")


def _family_of(address: bytes) -> int:
    return int.from_bytes(address[:2], sys.byteorder)


def _is_same_in_proc(given: str, actual: str) -> bool:
    return given.startswith(("/proc/self", "/proc/thread-self")) and actual.startswith("/proc/")


def _interpreter_of(program: str) -> str:
    """Return the path on a script's first line, or of a program's dynamic loader, or ""."""
    if not os.access(program, os.R_OK):
        return ""
    with open(program, "rb") as file:
        start = file.read(4096)
    pattern = rb"#!\s*(\S+)" if start.startswith(b"#!") else rb"\x7fELF.*?\0(/[ -~]*/ld-[ -~]+)\0"
    found = re.match(pattern, start, re.DOTALL)
    return os.fsdecode(found[1]) if found else ""
