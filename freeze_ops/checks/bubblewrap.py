"""A customer's Linux machine, made with bubblewrap: glibc, zlib, the NVIDIA driver, and nothing else."""

from __future__ import annotations

import glob
import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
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
    # Libraries choose their number of threads by these, and with it the order in which they add numbers up.
    "/sys/devices/system/cpu",
)
_NOBODY = "65534"
# The link keeps any comma or colon in the project's path out of mount's options.
_OVERLAY = """(
PATH=/usr/bin:/bin
mount -t tmpfs none "$1"
cd "$1"
mkdir upper work
ln -s "$2" lower
mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work,userxattr none "$2"
)
shift 2
exec "$@"
"""


def find_bubblewrap() -> str | None:
    """Return bwrap, if it is installed and this user may make namespaces."""
    program = shutil.which("bwrap")
    if program is None:
        return None
    trial = [program, "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", program, "--version"]
    if subprocess.run(trial, capture_output=True).returncode != 0:
        return None
    return program


def isolation_prefix(readable: Iterable[Path], writable: Path, start: Path, variables: Mapping[str, str]) -> list[str]:
    """Return the words to put before a command so that it sees only these paths, and has these variables too."""
    prefix = [str(find_bubblewrap()), "--unshare-all", "--die-with-parent", "--uid", _NOBODY, "--gid", _NOBODY]
    prefix += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for device in glob.glob("/dev/nvidia*"):
        prefix += ["--dev-bind", device, device]
    prefix += _mounts([*_system_paths(), *readable], writable, start)
    for name, value in variables.items():
        prefix += ["--setenv", name, value]
    return [*prefix, "--remount-ro", "/", "--"]


def protection_prefix(project: Path, read_only: Iterable[Path], writable: Path, start: Path) -> list[str]:
    """Return the words to put before a command so that it sees the whole machine, and can change none of these.

    It can write in the project, as an app that builds in its own package must, to a layer that is then dropped.
    """
    bubblewrap = find_bubblewrap()
    if bubblewrap is None:
        return []
    prefix = _overlay_prefix(project, writable / "layer")
    if not prefix:
        read_only = [project, *read_only]
    prefix += [bubblewrap, "--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid())]
    prefix += ["--die-with-parent", "--dev-bind", "/", "/"]
    return [*prefix, *_mounts(map(Path.resolve, read_only), writable, start), "--"]


def _mounts(read_only: Iterable[Path], writable: Path, start: Path) -> list[str]:
    words = []
    for path in sorted(read_only, key=lambda path: len(path.parts)):  # so that none hides one inside it
        words += ["--ro-bind", str(path.resolve()), str(path)]
    return [*words, "--bind", str(writable), str(writable), "--chdir", str(start)]


def _overlay_prefix(project: Path, layer: Path) -> list[str]:
    """Return the words that lay a temporary file system over a project, or none where that cannot be done."""
    unshare, shell = shutil.which("unshare"), shutil.which("sh")
    if not unshare or not shell or layer.is_relative_to(project):
        return []
    layer.mkdir(exist_ok=True)
    prefix = [unshare, "--user", "--map-root-user", "--mount", shell, "-ec", _OVERLAY, "sh", str(layer), str(project)]
    if subprocess.run([*prefix, shell, "-c", ":"], capture_output=True).returncode != 0:
        return []
    return prefix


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
    paths += map(Path, _SYSTEM_FILES)
    if driver_files():
        paths += [*driver_files(), Path("/sys")]
    return list(filter(Path.exists, paths))
