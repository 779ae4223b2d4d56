"""Running the app unfrozen, for the frozen one to be compared with.

It runs under the tracer, which says what it loaded and read, and gives it the binaries that a freeze would.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ...bundling import included_files
from ...config import TRACE_RECORD, Run, Settings
from ...integrations import open_context
from ...record import Record
from ...reporter import Reporter
from ...tracing import Launch, Program
from ..bubblewrap import protection_prefix
from .process import Ending, Job, Listener, run_job
from .workplace import Workplace


class Reference(NamedTuple):
    """What the unfrozen app did."""

    ending: Ending
    # Its working folder afterwards.
    written: Path
    seen: Record


class Unfrozen(NamedTuple):
    settings: Settings
    program: Program

    def run(self, run: Run, arguments: list[str], place: Workplace, listeners: tuple[Listener, Listener]) -> Reference:
        root = self.settings.root
        place.prepare(also_copied=included_files(self.settings))
        spool = place.top / "spool"
        spool.mkdir()
        launch = Launch(root, self.program, arguments, place.working, spool)
        launch.stand_in_for(place.origin)
        # With the traced autotuning results, by which the frozen app's numbers go too.
        launch.generate_for(open_context(self.settings, Reporter()).targets.cpus, root / TRACE_RECORD)
        variables = {"PYTHONDONTWRITEBYTECODE": "1", "PWD": str(place.working), **dict(run.env)}
        command = protection_prefix(root, place.readable(), place.top, place.working) + launch.command()
        ending = run_job(Job(command, place.working, launch.environment(variables), run.timeout, listeners))
        seen = launch.observe(0, run.inputs, set()).seen
        return Reference(ending, place.set_aside("unfrozen"), seen)
