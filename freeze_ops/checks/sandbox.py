"""Running a bundle as on a machine with no toolchain, no Python and no home."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..config import Run
from ..runtime import REPORT_VARIABLE
from ..toolchain import this_platform
from .bubblewrap import driver_files, find_bubblewrap, isolation_prefix
from .emulation import emulation_prefix
from .proof.finding import Finding
from .proof.process import Echo, Ending, Job, Listener, run_job
from .proof.workplace import Workplace

_KEPT_VARIABLES = (
    *("LANG", "LC_ALL", "TERM", "CUDA_VISIBLE_DEVICES", "SYSTEMROOT", "WINDIR", "USERNAME"),
    "KMP_AFFINITY",  # under Wine, torch aborts unless it is "disabled"
)


class Sandbox(NamedTuple):
    executable: Path
    # What the app may read besides its inputs: its folder, or for a onefile app the file alone.
    visible: Path
    # The CPU for qemu to emulate, if any.
    qemu_model: str = ""

    @property
    def is_isolated(self) -> bool:
        return find_bubblewrap() is not None

    @property
    def description(self) -> str:
        if self.is_isolated:
            words = "in bubblewrap, with only the bundle, glibc and zlib"
        elif this_platform().uses_elf:
            words = "in a scrubbed environment, since bubblewrap is not usable; the system's libraries are in reach"
        else:
            words = "in a scrubbed environment; the system's libraries are in reach"
        if self.qemu_model:
            words += f", on qemu's {self.qemu_model}"
        return words

    def run(
        self,
        place: Workplace,
        run: Run,
        arguments: Sequence[str],
        listeners: tuple[Listener, Listener] = (Listener(), Listener()),
        echo: Echo | None = None,
    ) -> tuple[Ending, list[Finding]]:
        """Run the app. Return how it ended, and what its runtime reported."""
        variables = {**dict(run.env), REPORT_VARIABLE: str(place.report)}
        environment = self._environment(place)
        command = [str(self.executable), *arguments]
        if self.is_isolated:  # the run's variables are for the app, and not for the tools that start it
            readable = [self.visible, *place.readable()]
            command = isolation_prefix(readable, place.top, place.working, variables) + command
        else:
            environment |= variables
        if self.qemu_model:
            command = emulation_prefix(self.executable) + command
        is_interactive = echo is not None and listeners[0].pattern is None
        ending = run_job(Job(command, place.working, environment, run.timeout, listeners, echo, is_interactive))

        with open(place.report, "rb") as report:
            lines = dict.fromkeys(line for line in report if line.endswith(b"\n"))
        return ending, [Finding(*json.loads(line)) for line in lines]

    def _environment(self, place: Workplace) -> dict[str, str]:
        environment = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        nowhere = "/nonexistent" if self.is_isolated else str(place.top / "nowhere")
        environment |= dict.fromkeys(("HOME", "USERPROFILE", "PATH"), nowhere)
        environment |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(place.temporary))
        drivers = driver_files()
        if drivers:
            environment["LD_LIBRARY_PATH"] = str(drivers[0].parent)
        if self.qemu_model:
            environment["QEMU_CPU"] = self.qemu_model
        return environment
