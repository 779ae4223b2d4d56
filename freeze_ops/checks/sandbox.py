"""Running a bundle as on a machine with no toolchain, no Python and no home."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from .bubblewrap import driver_files, find_bubblewrap, isolation_prefix
from .emulation import emulation_prefix

_KEPT_VARIABLES = ("LANG", "LC_ALL", "TERM", "CUDA_VISIBLE_DEVICES", "SYSTEMROOT", "WINDIR")


class Sandbox(NamedTuple):
    executable: Path
    # What the app may read: its folder, or for a onefile app the file alone.
    visible: Path
    # An empty folder: the app's working folder, its temporary one, and the only one that it can write.
    scratch: Path
    # The CPU for qemu to emulate, if any.
    qemu_model: str = ""

    @property
    def description(self) -> str:
        words = "in a scrubbed environment, since bubblewrap is not usable; the system's libraries are in reach"
        if find_bubblewrap():
            words = "in bubblewrap, with only the bundle, glibc and zlib"
        if self.qemu_model:
            words += f", on qemu's {self.qemu_model}"
        return words

    def run(self, arguments: Sequence[str], variables: Mapping[str, str], *, quiet: bool) -> tuple[int, str]:
        """Run the app. Return its exit status, and with `quiet` what it printed."""
        command = [str(self.executable), *arguments]
        bubblewrap = find_bubblewrap()
        if bubblewrap:
            command = isolation_prefix(bubblewrap, [self.visible], self.scratch) + command
        if self.qemu_model:
            command = emulation_prefix(self.executable) + command
        environment = {**self._environment(), **variables}
        if not quiet:
            return subprocess.call(command, cwd=self.scratch, env=environment), ""
        result = subprocess.run(
            command, cwd=self.scratch, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        return result.returncode, result.stdout.decode(errors="replace")

    def _environment(self) -> dict[str, str]:
        environment = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        nowhere = "/nonexistent" if find_bubblewrap() else str(self.scratch.parent / "nowhere")
        environment |= dict.fromkeys(("HOME", "USERPROFILE", "PATH"), nowhere)
        environment |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self.scratch))
        drivers = driver_files()
        if drivers:
            environment["LD_LIBRARY_PATH"] = str(drivers[0].parent)
        if self.qemu_model:
            environment["QEMU_CPU"] = self.qemu_model
        return environment
