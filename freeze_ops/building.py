"""`freeze-ops build`: check, trace, freeze and verify."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from . import api
from .bundling import included_files
from .checks import Finding, Request, open_app, verify
from .config import TRACE_RECORD, Settings, console_scripts, find_root, load_settings
from .errors import SettingsError
from .freezers import run_pyinstaller
from .integrations import open_context
from .record import read_record
from .reporter import Reporter
from .tracing import Program, find_program, resolve_run, trace_runs, why_out_of_date


class BuiltApp(NamedTuple):
    executable: Path
    # Of the whole bundle, in bytes.
    size: int
    findings: list[Finding]

    @property
    def proven_runs(self) -> list[str]:
        return [finding.subject for finding in self.findings if finding.status == "ran"]


def build(
    target: str | None, pyinstaller_arguments: Sequence[str], flags: Mapping[str, object], reporter: Reporter
) -> list[BuiltApp]:
    """Build a script, a spec file or a console script. Return its executables, of which a spec may have several."""
    is_file = target is not None and os.path.isfile(target)
    root = find_root(Path(str(target)) if is_file else None)
    settings = load_settings(root, flags, after_prebuild=True)
    program = _only_program(settings) if target is None else find_program(target, Path.cwd(), root)
    open_context(settings, reporter).check_targets()
    included_files(settings)

    _trace_what_is_out_of_date(settings, reporter)
    reporter.note(f"[2/3] freezing {program.name}")
    executables = run_pyinstaller(program, root, pyinstaller_arguments, settings.prune is not False, reporter)
    reporter.note("[3/3] verifying")
    return [_verified(executable, settings, reporter) for executable in executables]


def _only_program(settings: Settings) -> Program:
    names = list(console_scripts(settings.root))
    if len(names) == 1:
        return find_program(names[0], settings.folder, settings.folder)
    if names:
        raise SettingsError(f"the project has {len(names)} console scripts.\nName one of them: {', '.join(names)}.")
    programs = {resolve_run(run, settings.folder, settings.root)[0] for run in settings.runs}
    if len(programs) != 1:
        raise SettingsError(
            "the project has no console script under [project.scripts].\nName the script or the spec file to build."
        )
    return programs.pop()


def _trace_what_is_out_of_date(settings: Settings, reporter: Reporter) -> None:
    record = read_record(settings.root / TRACE_RECORD)
    reasons = {run: why_out_of_date(run, record, settings.root) for run in settings.runs}
    stale = list(filter(reasons.get, settings.runs))
    if not stale:
        reporter.note(f"[1/3] nothing to trace: {'the record is up to date' if reasons else 'no run is declared'}")
        return
    reporter.note(f"[1/3] tracing {', '.join(f'{run.name} ({reasons[run]})' for run in stale)}")
    api.conclude_trace(trace_runs(settings, stale, reporter), reporter)


def _verified(executable: Path, settings: Settings, reporter: Reporter) -> BuiltApp:
    bundle = open_app(executable, needs_pack=False)
    size = executable.stat().st_size if bundle.kind == "onefile" else sum(bundle.sizes.values())
    if bundle.manifest is None and not settings.runs:
        return BuiltApp(executable, size, [])
    return BuiltApp(executable, size, list(verify(Request(executable, root=settings.root), reporter)))
