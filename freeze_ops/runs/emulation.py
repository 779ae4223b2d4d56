"""Running a bundle on an older CPU, under qemu.

`qemu app` proves nothing, as PyInstaller's bootloader executes itself again, onto the real CPU. So qemu
becomes the kernel's handler for such programs, in a binfmt table private to the run's user namespace.
"""

from __future__ import annotations

import shutil
from pathlib import Path

from ..errors import FreezeOpsError, SettingsError

# The oldest of qemu's models at each level. It cannot emulate AVX-512.
_MODELS = {"x86-64-v2": "Nehalem", "x86-64-v3": "Haswell"}
# At offset 16, the e_type and e_machine of x86-64 programs that are not position independent, as the bootloader is.
_BOOTLOADER_KIND = b"\x02\x00\x3e\x00"
_HANDLER = r":qemu:M:16:\x02\x00\x3e\x00::{qemu}:F"


def model_for(level: str) -> str:
    """Return the CPU that qemu should emulate for a level."""
    if level not in _MODELS:
        raise SettingsError(f"qemu cannot emulate {level}.\nChoose {' or '.join(_MODELS)}.")
    return _MODELS[level]


def handler_for(executable: Path) -> str:
    """Return the line for a binfmt table by which this executable runs under qemu."""
    qemu = shutil.which("qemu-x86_64-static")
    if not qemu:
        raise FreezeOpsError("--cpu needs qemu.\nInstall qemu-user-static.")
    with open(executable, "rb") as file:
        header = file.read(20)
    if header[16:] != _BOOTLOADER_KIND:
        raise FreezeOpsError(f"--cpu works for PyInstaller's x86-64 executables, and {executable} is not one.")
    return _HANDLER.format(qemu=qemu)
