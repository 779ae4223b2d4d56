"""Make the root folder that namespaces.py has planned, in new namespaces, and then become the run's process.

usage: python -I -S namespaces_child.py DESCRIPTOR_OF_PLAN
"""

import ctypes
import fcntl
import json
import os
import signal
import socket
import struct
import sys
from typing import Any

_NEW_MOUNTS, _NEW_USERS, _NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
_BIND, _RECURSIVE, _PRIVATE, _DETACH = 0x1000, 0x4000, 0x40000, 2
_SET_MOUNTS_ATTRIBUTES, _AT_CWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1
_PIVOT_ROOT = {"x86_64": 155, "aarch64": 41}
_SET_INTERFACES_FLAGS, _UP_AND_LOOPBACK = 0x8914, 0x49
_EVERY_USER = "4294967295"

_libc = ctypes.CDLL(None, use_errno=True)


def main() -> None:
    with open(int(sys.argv[1]), "rb") as file:
        file.seek(0)
        plan = json.load(file)
    try:
        _enter_namespaces(plan)
        _make_root(plan)
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")
    os.chdir(plan["folder"])
    if plan["command"]:
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execve(plan["command"][0], plan["command"], plan["environment"])


def _enter_namespaces(plan: dict[str, Any]) -> None:
    user, group = os.getuid(), os.getgid()
    flags = _NEW_MOUNTS if plan["has_network"] else _NEW_MOUNTS | _NEW_NETWORK
    # Only root may do without a user namespace. An emulator needs one, in which it is root, for its table.
    if plan["emulator"] or _libc.unshare(flags) != 0:
        _check(_libc.unshare(_NEW_USERS | flags), "unshare")
        _write("/proc/self/setgroups", "deny")
        _write("/proc/self/uid_map", f"{0 if plan['emulator'] else user} {user} 1")
        _write("/proc/self/gid_map", f"{0 if plan['emulator'] else group} {group} 1")
    _mount("none", "/", flags=_RECURSIVE | _PRIVATE)
    if plan["emulator"]:
        _mount("none", "/proc/sys/fs/binfmt_misc", kind="binfmt_misc")
        _write("/proc/sys/fs/binfmt_misc/register", plan["emulator"])
    if not plan["has_network"]:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACES_FLAGS, struct.pack("16sH22x", b"lo", _UP_AND_LOOPBACK))


def _make_root(plan: dict[str, Any]) -> None:
    root = plan["root"]
    os.makedirs(root, exist_ok=True)
    if plan["shows_all"]:
        _bind("/", root, is_read_only=True)
    else:
        _mount("none", root, kind="tmpfs", options="mode=755")
    for mount in plan["mounts"]:
        _add(mount, root + mount["target"])
    _make_read_only(root, with_those_inside=False)
    os.chdir(root)
    _check(_libc.syscall(_PIVOT_ROOT[os.uname().machine], b".", b"."), "pivot_root")
    _check(_libc.umount2(b".", _DETACH), "umount")


def _add(mount: dict[str, str], target: str) -> None:
    kind = mount["kind"]
    if not os.path.lexists(target):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if kind == "link":
            os.symlink(mount["source"], target)
        elif kind == "memory" or os.path.isdir(mount["source"]):
            os.mkdir(target)
        else:
            _write(target, "")
    if kind == "memory":
        _mount("none", target, kind="tmpfs")
    elif kind == "overlay":
        _mount_overlay(mount, target)
    elif kind != "link":
        _bind(mount["source"], target, is_read_only=kind == "read-only")


def _mount_overlay(mount: dict[str, str], target: str) -> None:
    # These names have no comma or colon to confuse the options.
    lower, upper, work = (f"/proc/self/fd/{os.open(mount[key], os.O_PATH)}" for key in ("source", "upper", "work"))
    with open("/proc/self/uid_map") as file:
        is_real_root = _EVERY_USER in file.read()
    # The first lets a run rename a folder that was there before it. Only the second is open to a user.
    renaming = "redirect_dir=on" if is_real_root else "userxattr"
    options = f"lowerdir={lower},upperdir={upper},workdir={work},index=off,metacopy=off,{renaming}"
    _mount("none", target, kind="overlay", options=options)


def _bind(source: str, target: str, *, is_read_only: bool) -> None:
    _mount(source, target, flags=_BIND | _RECURSIVE)
    if is_read_only:
        _make_read_only(target, with_those_inside=True)


def _make_read_only(path: str, *, with_those_inside: bool) -> None:
    attributes = struct.pack("4Q", _READ_ONLY, 0, 0, 0)
    flags = _AT_RECURSIVE if with_those_inside else 0
    size = ctypes.c_size_t(len(attributes))
    _check(_libc.syscall(_SET_MOUNTS_ATTRIBUTES, _AT_CWD, os.fsencode(path), flags, attributes, size), "mount_setattr")


def _mount(source: str, target: str, *, kind: str = "none", flags: int = 0, options: str = "") -> None:
    words = list(map(os.fsencode, (source, target, kind)))
    _check(_libc.mount(*words, ctypes.c_ulong(flags), options.encode()), f"mount of {kind}" if flags == 0 else "mount")


def _write(path: str, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)


def _check(result: int, call: str) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), call)


if __name__ == "__main__":
    main()
