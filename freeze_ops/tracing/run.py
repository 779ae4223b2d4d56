"""Running an app, and adding what it used to the project's record."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..cache import Cache, key_of
from ..config import TRACE_RECORD, Run, Settings, find_root, load_settings
from ..errors import PackError
from ..integrations import open_context
from ..record import Record, merge, read_generated, read_record, write_generated, write_record
from ..reporter import Reporter
from .app_process import AppProcess
from .declared import describe_run, resolve_run
from .journal import WARNING
from .launch import Launch, Observation
from .program import Program, split_command
from .warnings import binary_warnings, cpu_flag_warnings


class TraceResult(NamedTuple):
    settings: Settings
    # What the runs used.
    seen: Record
    # Runs that failed, and loads that freeze-ops itself could not handle.
    problems: list[str]


def trace_command(command: Sequence[str], reporter: Reporter, *, fresh: bool = False) -> TraceResult:
    """Run a script, a console script or `-m module` here, and add what it uses to its project's record."""
    program, arguments = split_command(command, Path.cwd(), find_root())
    settings = load_settings(find_root(program.script), after_prebuild=True)
    recorder = _Recorder(settings, reporter, fresh)
    recorder.record(Run("", tuple(command)), program, arguments, Path.cwd())
    return recorder.finish()


def trace_runs(settings: Settings, runs: Sequence[Run], reporter: Reporter, *, fresh: bool = False) -> TraceResult:
    """Do the same for declared runs, in the project's folder. The first that fails is the last."""
    commands = [resolve_run(run, settings.folder, settings.root) for run in runs]
    recorder = _Recorder(settings, reporter, fresh)
    for run, (program, arguments) in zip(runs, commands, strict=True):
        reporter.note(f"tracing the run {run.name}")
        if not recorder.record(run, program, arguments, settings.folder):
            break
    return recorder.finish()


class _Recorder:
    def __init__(self, settings: Settings, reporter: Reporter, fresh: bool) -> None:
        self._settings = settings
        self._reporter = reporter
        self._fresh = fresh
        self._path = settings.root / TRACE_RECORD
        self._observations: list[Observation] = []
        self._problems: list[str] = []
        # Refuse bad settings or a damaged record now, and not after the app has run for an hour.
        self._context = open_context(settings, reporter)
        self._context.check_targets()
        if not fresh:
            read_record(self._path)
            read_generated(self._path)

    def record(self, run: Run, program: Program, arguments: Sequence[str], folder: Path) -> bool:
        """Do one run, and add it to the record. Return whether all went well."""
        with tempfile.TemporaryDirectory(prefix="freeze-ops-trace-") as spool:
            launch = Launch(self._settings.root, program, arguments, folder, Path(spool))
            launch.generate_for(self._context.targets.cpus, None if self._fresh else self._path)
            app = AppProcess(launch, self._reporter)
            status = app.run(dict(run.env), run.timeout)
            observation = launch.observe(status, run.inputs, app.mapped)

        subject = f"the run {run.name}" if run.name else "the app"
        self._problems += observation.problems
        if app.has_timed_out:
            self._problems.append(f"{subject} passed its timeout of {run.timeout:g} s. What it loaded is kept.")
        elif status != 0:
            self._problems.append(f"{subject} ended with status {status}. What it loaded until then is kept.")
        if run.name and not self._problems:
            traced = describe_run(run, program, observation, self._settings.root)
            observation = observation._replace(seen=replace(observation.seen, runs=(traced,)))
        self._observations.append(observation)
        self._save(observation.seen, keep_earlier=True)
        return not self._problems

    def finish(self) -> TraceResult:
        """With `fresh`, drop what earlier traces recorded, unless anything went wrong. Then give the warnings."""
        seen = merge(observation.seen for observation in self._observations)
        whole = self._save(seen, keep_earlier=not self._fresh or bool(self._problems))
        warnings = list(cpu_flag_warnings(self._context, seen, whole))
        for observation in self._observations:
            warnings += binary_warnings(observation.layout, observation.files, observation.entries)
            for (message,) in sorted(observation.entries[WARNING]):
                self._reporter.warn(message)
        for package, message in dict.fromkeys(warnings):
            if not self._settings.ignores_warnings_about(package):
                self._reporter.warn(f'{message} If this does not apply, add "{package}" to ignore-warnings.')
        return TraceResult(self._settings, seen, self._problems)

    def _save(self, seen: Record, *, keep_earlier: bool) -> Record:
        """Write the record, and return the whole of it."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):  # a cache that cannot be written must not cost the whole run
                stack.enter_context(Cache().lock(key_of(self._path)))
            earlier = self._earlier_record() if keep_earlier else Record()
            whole = merge([earlier, seen])
            self._save_generated(keep_earlier)
            write_record(self._path, whole)
        return whole

    def _save_generated(self, keep_earlier: bool) -> None:
        kept: dict[str, bytes] = {}
        for observation in self._observations:
            kept |= observation.kept
        earlier: dict[str, bytes] = {}
        if keep_earlier:
            with contextlib.suppress(PackError):  # only with `fresh`, which is its cure
                earlier = read_generated(self._path).entries()
        # Earlier entries stay as they are, since a new one for the same key differs only in its timings.
        if not keep_earlier or not kept.keys() <= earlier.keys():
            write_generated(self._path, kept | earlier)

    def _earlier_record(self) -> Record:
        try:
            return read_record(self._path)
        except PackError:
            if self._fresh:  # which is the cure for a record that is beyond reading
                return Record()
            raise
