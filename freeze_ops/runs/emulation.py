"""Running a bundle on an older CPU, under qemu.

`qemu app` proves nothing, as PyInstaller's bootloader executes itself again, onto the real CPU. So qemu
becomes the kernel's handler for such programs, in a binfmt table private to a new user namespace.
"""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path

from ..errors import FreezeOpsError, SettingsError

# The oldest of qemu's models at each level. It cannot emulate AVX-512.
_MODELS = {"x86-64-v2": "Nehalem", "x86-64-v3": "Haswell"}
# At offset 16, the e_type and e_machine of x86-64 programs that are not position independent, as the bootloader is.
_BOOTLOADER_KIND = b"\x02\x00\x3e\x00"
_HANDLER = r":qemu:M:16:\x02\x00\x3e\x00::{qemu}:F"
_REGISTER = """
"$1" -t binfmt_misc none /proc/sys/fs/binfmt_misc
printf %s "$2" > /proc/sys/fs/binfmt_misc/register
shift 2
exec "$@"
"""


def model_for(level: str) -> str:
    """Return the CPU that qemu should emulate for a level."""
    if level not in _MODELS:
        raise SettingsError(f"qemu cannot emulate {level}.\nChoose {' or '.join(_MODELS)}.")
    return _MODELS[level]


def emulation_prefix(executable: Path) -> list[str]:
    """Return the words to put before a command so that this executable runs under qemu."""
    qemu = shutil.which("qemu-x86_64-static") or shutil.which("qemu-x86_64")
    unshare, shell, mount = map(shutil.which, ("unshare", "sh", "mount"))
    if not (qemu and unshare and shell and mount):
        raise FreezeOpsError("--cpu needs qemu and util-linux.\nInstall qemu-user-static.")
    with open(executable, "rb") as file:
        header = file.read(20)
    if header[16:] != _BOOTLOADER_KIND:
        raise FreezeOpsError(f"--cpu works for PyInstaller's x86-64 executables, and {executable} is not one.")
    namespace = [unshare, "--user", "--map-root-user", "--mount"]
    prefix = [*namespace, shell, "-ec", _REGISTER, "sh", mount, _HANDLER.format(qemu=qemu)]
    if subprocess.run([*prefix, shell, "-c", ":"], capture_output=True).returncode != 0:
        raise FreezeOpsError("--cpu needs Linux 6.7 or newer, with user namespaces allowed.")
    return prefix
