"""Running a bundle as on a machine with no toolchain, no Python and no home."""

from __future__ import annotations

import glob
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import FreezeOpsError
from ..toolchain.shared_libraries import find_library, is_driver, system_libraries

# The oldest of qemu's models at each level. It cannot emulate AVX-512.
QEMU_CPUS = {"x86-64-v2": "Nehalem", "x86-64-v3": "Haswell"}
_SYSTEM = (
    "c.so.6",
    "m.so.6",
    "dl.so.2",
    "pthread.so.0",
    "rt.so.1",
    "util.so.1",
    "resolv.so.2",
    "mvec.so.1",
    "z.so.1",
)
_LOADERS = ("/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-aarch64.so.1")
# glibc's data for the locale that LANG names. Without it setlocale fails, and a Nuitka program aborts.
_LOCALES = Path("/usr/lib/locale")
_KEPT_VARIABLES = ("LANG", "LC_ALL", "TERM", "CUDA_VISIBLE_DEVICES", "SYSTEMROOT", "WINDIR")
# Matches the e_type and e_machine of x86-64 programs that are not position independent, as PyInstaller's is.
_EMULATE = (
    "mount -t binfmt_misc none /proc/sys/fs/binfmt_misc && "
    'printf %s ":qemu:M:16:\\x02\\x00\\x3e\\x00::$0:F" >/proc/sys/fs/binfmt_misc/register && exec "$@"'
)


@dataclass(frozen=True)
class Sandbox:
    executable: Path
    # What the app may read: its folder, or for a onefile app the file alone.
    visible: Path
    # An empty folder: the app's working folder, its temporary one, and the only one that it can write.
    scratch: Path
    cpu: str | None = None

    @property
    def description(self) -> str:
        if _bubblewrap():
            kind = "in bubblewrap, with only the bundle, glibc and zlib"
        else:
            kind = "in a scrubbed environment, since bubblewrap is not usable; the system's libraries are in reach"
        return kind + (f", on qemu's {QEMU_CPUS[self.cpu]}" if self.cpu else "")

    def run(self, arguments: Sequence[str], variables: Mapping[str, str], *, quiet: bool) -> tuple[int, str]:
        """The exit status, and with `quiet` what it printed."""
        nowhere = str(self.scratch.parent / "nowhere") if not _bubblewrap() else "/nonexistent"
        environment = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        environment |= dict.fromkeys(("HOME", "USERPROFILE", "PATH"), nowhere)
        environment |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self.scratch))
        environment |= variables
        if folders := {str(path.parent) for path in _driver_files()}:
            environment["LD_LIBRARY_PATH"] = ":".join(sorted(folders))
        command = [*self._isolation(), str(self.executable), *arguments]
        if self.cpu:
            command = [*self._emulation(), *command]
            environment["QEMU_CPU"] = QEMU_CPUS[self.cpu]
        pipe = subprocess.PIPE if quiet else None
        result = subprocess.run(
            command,
            cwd=self.scratch,
            env=environment,
            stdout=pipe,
            stderr=subprocess.STDOUT if quiet else None,
        )
        return result.returncode, (result.stdout or b"").decode(errors="replace")

    def _isolation(self) -> list[str]:
        bubblewrap = _bubblewrap()
        if bubblewrap is None:
            return []
        command = [bubblewrap, "--unshare-all", "--die-with-parent", "--uid", "65534", "--gid", "65534"]
        command += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        system = [system_libraries().get(f"lib{name}") for name in _SYSTEM]
        for path in (*filter(None, system), *map(Path, _LOADERS), _LOCALES, *_driver_files()):
            command += ["--ro-bind", str(path.resolve()), str(path)] if path.exists() else []
        for device in glob.glob("/dev/nvidia*"):
            command += ["--dev-bind", device, device]
        command += ["--ro-bind", "/sys", "/sys"] if _driver_files() else []
        command += [
            "--ro-bind",
            str(self.visible),
            str(self.visible),
            "--bind",
            str(self.scratch),
            str(self.scratch),
        ]
        return [*command, "--chdir", str(self.scratch), "--remount-ro", "/", "--"]

    def _emulation(self) -> list[str]:
        """`qemu app` proves nothing, as the bootloader executes itself again, onto the real CPU. So qemu
        becomes the handler for such programs, in a binfmt table private to a new user namespace."""
        qemu = shutil.which("qemu-x86_64-static") or shutil.which("qemu-x86_64")
        unshare, shell, mount = map(shutil.which, ("unshare", "sh", "mount"))
        if not (qemu and unshare and shell and mount):
            raise FreezeOpsError("--cpu needs qemu and util-linux.\nInstall qemu-user-static.")
        with open(self.executable, "rb") as file:
            header = file.read(20)
        if header[16:] != b"\x02\x00\x3e\x00":
            raise FreezeOpsError(f"--cpu works for PyInstaller's x86-64 executables, and {self.executable} is not one.")
        command = [unshare, "--user", "--map-root-user", "--mount", shell, "-c", mount + _EMULATE[5:], qemu]
        if subprocess.run([*command, shell, "-c", ":"], capture_output=True).returncode:
            raise FreezeOpsError("--cpu needs Linux 6.7 or newer, with user namespaces allowed.")
        return command


def _bubblewrap() -> str | None:
    path = shutil.which("bwrap") if sys.platform == "linux" else None
    trial = [str(path), "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", str(path), "--version"]
    return path if path and subprocess.run(trial, capture_output=True).returncode == 0 else None


def _driver_files() -> list[Path]:
    """A machine with a GPU has the driver, so the sandbox may."""
    driver = find_library("libcuda.so.1") if sys.platform == "linux" else None
    return [path for path in driver.parent.iterdir() if is_driver(path.name)] if driver else []
