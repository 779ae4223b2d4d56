"""A customer's Linux machine, made with bubblewrap: glibc, zlib, the NVIDIA driver, and nothing else."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
import socket
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from ..runtime import environment
from ..toolchain import shared_libraries, this_platform

# The app's home folder, and its PATH.
NOWHERE = "/nonexistent"

_SYSTEM_LIBRARIES = (
    "libc.so.6",
    "libm.so.6",
    "libdl.so.2",
    "libpthread.so.0",
    "librt.so.1",
    "libutil.so.1",
    "libresolv.so.2",
    "libmvec.so.1",
    "libnss_files.so.2",
    "libz.so.1",
)
_SYSTEM_FILES = (
    "/lib64/ld-linux-x86-64.so.2",
    "/lib/ld-linux-aarch64.so.1",
    # glibc's data for the locale that LANG names. Without it setlocale fails, and a Nuitka program aborts.
    "/usr/lib/locale",
    "/etc/localtime",
    # Libraries choose their number of threads by these, and with it the order in which they add numbers up.
    "/sys/devices/system/cpu",
)
_NOBODY = "65534"
_ISOLATION = ("--unshare-all", "--die-with-parent", "--uid", _NOBODY, "--gid", _NOBODY, "--proc", "/proc")


class Mount(NamedTuple):
    source: Path
    # Where the app finds it.
    target: Path
    is_writable: bool = False


def find_bubblewrap() -> str | None:
    """Return bwrap, if it is installed and this user may make namespaces."""
    program = shutil.which("bwrap")
    if program is None:
        return None
    trial = [program, "--ro-bind", "/", "/", *_ISOLATION, program, "--version"]
    if subprocess.run(trial, capture_output=True).returncode != 0:
        return None
    return program


def isolation_options(mounts: Iterable[Mount], start: Path, variables: Mapping[str, str], scratch: Path) -> list[str]:
    """Return the options with which a command sees only these paths, and has these variables too."""
    options = [*_ISOLATION, "--dev", "/dev", "--tmpfs", "/tmp"]
    for device in glob.glob("/dev/nvidia*"):
        options += ["--dev-bind", device, device]
    system = [Mount(path.resolve(), path) for path in _system_paths()]
    all_mounts = [*mounts, *system, *_identity_files(scratch)]
    for mount in sorted(all_mounts, key=lambda mount: len(mount.target.parts)):  # so that none hides one inside it
        words = ["--bind" if mount.is_writable else "--ro-bind", str(mount.source), str(mount.target)]
        options = words + options if mount.target == Path("/") else options + words
    for name, value in variables.items():
        options += ["--setenv", name, value]
    if start != Path("/"):
        options += ["--remount-ro", "/"]
    return [*options, "--chdir", str(start)]


def _identity_files(scratch: Path) -> list[Mount]:
    """Write the files by which any machine knows its own names and its user's. Those are as the plain app sees them."""
    import pwd

    user = "user"
    with contextlib.suppress(KeyError):
        user = pwd.getpwuid(os.getuid()).pw_name
    texts = {
        "hosts": f"127.0.0.1 localhost\n::1 localhost\n127.0.0.1 {socket.gethostname()}\n",
        "passwd": f"{user}:x:{_NOBODY}:{_NOBODY}::{NOWHERE}:{NOWHERE}\n",
        "group": f"{user}:x:{_NOBODY}:\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    }
    mounts = []
    for name, text in texts.items():
        (scratch / name).write_bytes(os.fsencode(text))
        mounts.append(Mount(scratch / name, Path("/etc", name)))
    return mounts


def driver_files() -> list[Path]:
    """Return the NVIDIA driver's libraries. A machine with a GPU has them, so the sandbox may."""
    if not this_platform().uses_elf:
        return []
    driver = shared_libraries.find_library("libcuda.so.1")
    if driver is None:
        return []
    return [path for path in driver.parent.iterdir() if shared_libraries.is_driver(path.name)]


def _system_paths() -> list[Path]:
    # ldconfig may know none of them, or only those for another processor.
    usual_folder = Path("/lib", f"{this_platform().machine}-linux-gnu")
    paths = []
    for name in _SYSTEM_LIBRARIES:
        usual = usual_folder / name
        paths.append(usual if usual.exists() else shared_libraries.system_libraries().get(name, usual))
    paths += map(Path, (*_SYSTEM_FILES, *environment.CERTIFICATE_FILES))
    if driver_files():
        paths += [*driver_files(), Path("/sys")]
    return list(filter(Path.exists, paths))
