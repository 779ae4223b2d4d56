"""Running a tool to hear what it says."""

from __future__ import annotations

import os
import shutil
import subprocess
import sysconfig
from collections.abc import Sequence

from ..errors import BuildError


def output_of(command: Sequence[str], *, check: bool = True) -> str:
    """Return what a tool prints, in English. With `check`, a failure is a BuildError."""
    # With options in one of these, cl takes itself to have been asked to compile, and wants a source.
    environment = {name: value for name, value in os.environ.items() if name not in ("CL", "_CL_")}
    environment["LC_ALL"] = "C"
    try:
        result = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            timeout=120,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BuildError(f"{command[0]} cannot be run: {error}.") from None
    printed = os.fsdecode(result.stdout)
    if check and result.returncode:
        raise BuildError(f"`{' '.join(command)}` failed with status {result.returncode}:\n{printed[-2000:]}")
    return printed


def find_patchelf() -> str:
    """Return the patchelf that pip installed with us, which is not on PATH unless the venv is active."""
    program = shutil.which("patchelf", path=sysconfig.get_path("scripts")) or shutil.which("patchelf")
    if program is None:
        raise BuildError("patchelf is needed to make a binary relocatable.\nRun `pip install patchelf`.")
    return program
