"""Mount what overlay.py has planned, in a new namespace, and then become the run's process.

usage: python -I -S overlay_child.py PLAN_FILE
"""

from __future__ import annotations

import ctypes
import json
import os
import signal
import sys

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_RDONLY, _MS_REMOUNT, _MS_BIND, _MS_REC, _MS_PRIVATE = 0x1, 0x20, 0x1000, 0x4000, 0x40000
# nosuid, nodev and noexec, which a user may not take off a mount. statvfs and mount give them the same bits.
_LOCKED_FLAGS = 0x2 | 0x4 | 0x8
_EVERY_USER = "4294967295"

_libc = ctypes.CDLL(None, use_errno=True)


def main() -> None:
    with open(sys.argv[1]) as file:
        plan = json.load(file)
    _enter_namespace()
    for mount in plan["mounts"]:
        _MOUNTERS[mount["kind"]](mount)
    # All are opened first, since one real folder may hold the view of another.
    views = [(_short_name(view), real) for view, real in plan["in_place"]]
    for view, real in views:
        _mount(view, real, flags=_MS_BIND | _MS_REC)
    os.chdir(plan["folder"])
    if plan["command"]:
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execve(plan["command"][0], plan["command"], plan["environment"])


def _enter_namespace() -> None:
    user, group = os.getuid(), os.getgid()
    if _libc.unshare(_CLONE_NEWNS) != 0:  # which only root may do without a user namespace
        _check(_libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNS))
        settings = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in settings.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    _mount("none", "/", flags=_MS_REC | _MS_PRIVATE)


def _mount_overlay(mount: dict[str, str]) -> None:
    lower, upper, work = (_short_name(mount[key]) for key in ("source", "upper", "work"))
    with open("/proc/self/uid_map") as file:
        is_real_root = _EVERY_USER in file.read()
    # The first lets a run rename a folder that was there before it. Only the second is open to a user.
    renaming = "redirect_dir=on" if is_real_root else "userxattr"
    options = f"lowerdir={lower},upperdir={upper},workdir={work},index=off,metacopy=off,{renaming}"
    _mount("none", mount["target"], kind="overlay", options=options)


def _mount_real(mount: dict[str, str]) -> None:
    _mount(mount["source"], mount["target"], flags=_MS_BIND | _MS_REC)


def _mount_read_only(mount: dict[str, str]) -> None:
    _mount_real(mount)
    locked = os.statvfs(mount["target"]).f_flag & _LOCKED_FLAGS
    _mount("none", mount["target"], flags=_MS_REMOUNT | _MS_BIND | _MS_RDONLY | locked)


def _short_name(path: str) -> str:
    """Return another name for a path, with no comma or colon to confuse a mount's options."""
    return f"/proc/self/fd/{os.open(path, os.O_PATH)}"


def _mount(source: str, target: str, *, kind: str = "none", flags: int = 0, options: str = "") -> None:
    words = list(map(os.fsencode, (source, target, kind)))
    _check(_libc.mount(*words, ctypes.c_ulong(flags), options.encode()))


def _check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


_MOUNTERS = {"overlay": _mount_overlay, "real": _mount_real, "read-only": _mount_read_only}

if __name__ == "__main__":
    main()
