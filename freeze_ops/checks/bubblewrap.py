"""A customer's Linux machine, made with bubblewrap: glibc, zlib, the NVIDIA driver, and nothing else."""

from __future__ import annotations

import functools
import glob
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from ..toolchain import shared_libraries, this_platform

_SYSTEM_LIBRARIES = (
    "libc.so.6",
    "libm.so.6",
    "libdl.so.2",
    "libpthread.so.0",
    "librt.so.1",
    "libutil.so.1",
    "libresolv.so.2",
    "libmvec.so.1",
    "libz.so.1",
)
_SYSTEM_FILES = (
    "/lib64/ld-linux-x86-64.so.2",
    "/lib/ld-linux-aarch64.so.1",
    # glibc's data for the locale that LANG names. Without it setlocale fails, and a Nuitka program aborts.
    "/usr/lib/locale",
)
_NOBODY = "65534"


@functools.cache
def find_bubblewrap() -> str | None:
    """Return bwrap, if it is installed and this user may make namespaces."""
    program = shutil.which("bwrap")
    if program is None:
        return None
    trial = [program, "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", program, "--version"]
    if subprocess.run(trial, capture_output=True).returncode != 0:
        return None
    return program


def isolation_prefix(bubblewrap: str, readable: Iterable[Path], writable: Path) -> list[str]:
    """Return the words to put before a command so that it sees only these paths, and starts in the writable one."""
    prefix = [bubblewrap, "--unshare-all", "--die-with-parent", "--uid", _NOBODY, "--gid", _NOBODY]
    prefix += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for device in glob.glob("/dev/nvidia*"):
        prefix += ["--dev-bind", device, device]
    for path in (*_system_paths(), *readable):
        prefix += ["--ro-bind", str(path.resolve()), str(path)]
    prefix += ["--bind", str(writable), str(writable), "--chdir", str(writable)]
    return [*prefix, "--remount-ro", "/", "--"]


def driver_files() -> list[Path]:
    """Return the NVIDIA driver's libraries. A machine with a GPU has them, so the sandbox may."""
    if not this_platform().uses_elf:
        return []
    driver = shared_libraries.find_library("libcuda.so.1")
    if driver is None:
        return []
    return [path for path in driver.parent.iterdir() if shared_libraries.is_driver(path.name)]


def _system_paths() -> list[Path]:
    paths = list(filter(None, map(shared_libraries.system_libraries().get, _SYSTEM_LIBRARIES)))
    paths += map(Path, _SYSTEM_FILES)
    if driver_files():
        paths += [*driver_files(), Path("/sys")]
    return list(filter(Path.exists, paths))
