"""Linux, with glibc and a linker that takes GNU ld's options."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from ...binaries import manylinux_tag, read_elf
from ...errors import BuildError
from ..programs import output_of
from .base import Platform


class Linux(Platform):
    uses_elf = True

    def own_link_flags(self, flags: list[str]) -> list[str]:
        return [*flags, "-Wl,--as-needed"]  # an op that calls nothing in torch then does not need it

    def prefer_libraries_in(self, folders: Sequence[Path], flags: list[str]) -> list[str]:
        # pip's libraries have no unversioned name for -l to find, so each is named in full.
        preferring = []
        for flag in flags:
            library = _versioned_library(flag, folders)
            if library is None:
                preferring.append(flag)
            else:
                preferring += [f"-L{library.parent}", f"-l:{library.name}"]
        return preferring

    def link_command(self, compiler: Sequence[str], objects: Sequence[str], flags: Sequence[str]) -> list[str]:
        # DT_RPATH, unlike DT_RUNPATH, serves their dependencies too.
        ours = ["-s", "-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib"]
        return [*compiler, *objects, *flags, *ours, "-o", "out.so"]

    def make_relocatable(self, binary: Path) -> None:
        # conda's compilers add their own folder to every binary's search path.
        linked = read_elf(binary)
        if linked is None:
            return
        relative = tuple(folder for folder in linked.rpaths if folder.startswith("$ORIGIN"))
        if relative != linked.rpaths:
            output_of([_patchelf(), "--force-rpath", "--set-rpath", ":".join(relative), str(binary)])

    def wheel_platform(self, binaries: Sequence[Path]) -> str:
        return manylinux_tag(filter(None, map(read_elf, binaries)), self.machine)

    def processes_with(self, variable: str) -> list[int]:
        wanted = os.fsencode(variable)
        pids = []
        for name in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):  # it has ended, or is another user's
                if wanted in Path(f"/proc/{name}/environ").read_bytes().split(b"\0"):
                    pids.append(int(name))
        return pids

    def runs_this_python(self, pid: int) -> bool:
        return os.path.realpath(f"/proc/{pid}/exe") == os.path.realpath(sys.executable)


def _versioned_library(flag: str, folders: Sequence[Path]) -> Path | None:
    """Return the libNAME.so.N in these folders that the flag -lNAME means."""
    if not re.fullmatch(r"-l[\w+-]+", flag):
        return None
    for folder in folders:
        libraries = sorted(folder.glob(f"lib{flag[2:]}.so.*"))
        if libraries:
            return libraries[0]
    return None


def _patchelf() -> str:
    """Return the patchelf that pip installed with us, which is not on PATH unless the venv is active."""
    program = shutil.which("patchelf", path=sysconfig.get_path("scripts")) or shutil.which("patchelf")
    if program is None:
        raise BuildError("patchelf is needed to make this op relocatable.\nRun `pip install patchelf`.")
    return program
