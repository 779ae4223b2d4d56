"""`freeze-ops build`: check, trace, freeze, verify, and only then put the bundle in dist/."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..bundling import (
    check_installed_copy,
    included_files,
    included_programs,
    open_app,
    warn_of_files_not_bundled,
    warn_of_needs,
)
from ..config import TRACE_RECORD, Settings, console_scripts, current_record, find_root, load_settings, traced_evidence
from ..errors import FreezeOpsError, SettingsError
from ..files import remove_tree
from ..freezers import Dist, run_pyinstaller, split_distpath
from ..installed import package_modules, require_torch
from ..integrations import PROVING_VARIABLE, open_context
from ..proof import Finding, Request, Verdict, Verification, known_lacks
from ..record import OLDER_FORMAT
from ..reporter import Reporter
from ..runs import Program, find_program, resolve_run
from ..tracing import TraceResult, drop_deleted_runs, trace_runs, why_out_of_date

# Under the project, where a bundle stays whose proof has failed.
_FAILED = "build/freeze-ops-failed"


class BuiltApp(NamedTuple):
    executable: Path
    # Of the whole bundle, in bytes.
    size: int
    findings: list[Finding]
    verdict: Verdict


def build(
    target: str | None, pyinstaller_arguments: Sequence[str], flags: Mapping[str, object], reporter: Reporter
) -> list[BuiltApp]:
    """Build a script, a spec file or a console script. Return its executables, of which a spec may have several."""
    is_file = target is not None and os.path.isfile(target)
    root = find_root(Path(str(target)) if is_file else None)
    settings = load_settings(root, flags, after_prebuild=True)
    program = _only_program(settings) if target is None else find_program(target, Path.cwd(), root)
    distpath, arguments = split_distpath(pyinstaller_arguments)
    open_context(settings, reporter).check_targets()
    included_files(settings)
    included_programs(settings)
    if program.module:
        check_installed_copy(settings, package_modules(program.module.partition(".")[0]))
    lacks = known_lacks(settings.runs)
    for lack in lacks:
        reporter.note(f"this build will not prove {lack}")

    _trace_what_is_out_of_date(settings, reporter)
    (root / "build").mkdir(exist_ok=True)
    unproven = Path(tempfile.mkdtemp(prefix="freeze-ops-unproven-", dir=root / "build"))

    def freeze_and_verify(*, is_proving: bool) -> list[BuiltApp]:
        reporter.note(f"[2/3] freezing {program.name}")
        variables = {"FREEZE_OPS_PRUNE": str(settings.prune is not False), PROVING_VARIABLE: "1" if is_proving else ""}
        executables = run_pyinstaller(program, root, unproven, arguments, variables, reporter)
        reporter.note("[3/3] verifying")
        return [_verified(executable, settings, reporter) for executable in executables]

    try:
        apps = freeze_and_verify(is_proving=not lacks)
        if not lacks and _has_unproven_kernels(apps, settings):
            reporter.note("torch.compile's kernels were not proven, so the app is frozen again without them")
            apps = freeze_and_verify(is_proving=False)
        return _moved_into_place(apps, unproven, root, distpath or root / "dist", reporter)
    finally:
        remove_tree(unproven)


def conclude_trace(result: TraceResult, reporter: Reporter) -> None:
    """Say what a trace recorded, and raise FreezeOpsError if anything went wrong in it."""
    warn_of_files_not_bundled(result.settings, result.evidence.used, reporter)
    warn_of_needs(result.settings, result.evidence.used, reporter)
    reporter.note(f"recorded in {result.settings.root / TRACE_RECORD}: {', '.join(result.evidence.summary())}")
    if result.problems:
        raise FreezeOpsError("\n".join(result.problems))


def _only_program(settings: Settings) -> Program:
    names = list(console_scripts(settings.root))
    if len(names) == 1:
        return find_program(names[0], settings.folder, settings.folder)
    if names:
        raise SettingsError(f"the project has {len(names)} console scripts.\nName one of them: {', '.join(names)}.")
    programs = {resolve_run(run, settings.folder, settings.root).program for run in settings.runs}
    program = programs.pop() if len(programs) == 1 else None
    if program is None:
        raise SettingsError(
            "the project has no console script under [project.scripts].\nName the script or the spec file to build."
        )
    return program


def _trace_what_is_out_of_date(settings: Settings, reporter: Reporter) -> None:
    record = current_record(settings)
    reasons = {}
    for run in settings.runs:
        reasons[run] = why_out_of_date(resolve_run(run, settings.folder, settings.root), record, settings.root)
    stale = list(filter(reasons.get, settings.runs))
    if stale:
        reporter.note(f"[1/3] tracing {', '.join(f'{run.name} ({reasons[run]})' for run in stale)}")
    else:
        reporter.note(f"[1/3] nothing to trace: {'the record is up to date' if reasons else 'no run is declared'}")
    for name in drop_deleted_runs(settings):
        reporter.note(f"dropped what the run {name} used, since it is no longer declared")
    if stale:
        conclude_trace(trace_runs(settings, stale, reporter), reporter)

    if settings.runs and any(run.kind == OLDER_FORMAT for run in record.runs):
        reporter.note(
            "every declared run has its own evidence, and the record also holds all that an older freeze-ops traced, "
            "which is bundled too. If the declared runs cover the app, drop that with `freeze-ops trace --fresh`."
        )


def _verified(executable: Path, settings: Settings, reporter: Reporter) -> BuiltApp:
    bundle = open_app(executable, needs_pack=False)
    size = executable.stat().st_size if bundle.kind == "onefile" else sum(bundle.sizes.values())
    if bundle.manifest is None and not settings.runs:
        return BuiltApp(executable, size, [], Verdict(lacking=known_lacks(settings.runs)))
    verification = Verification(Request(executable, root=settings.root), reporter)
    return BuiltApp(executable, size, list(verification.findings()), verification.verdict)


def _has_unproven_kernels(apps: list[BuiltApp], settings: Settings) -> bool:
    """Return whether bundles that passed, and are not proven, hold what a torch that we have not run generated."""
    verdicts = [app.verdict for app in apps]
    is_settled = any(each.has_failed for each in verdicts) or all(each.is_proven for each in verdicts)
    return not is_settled and require_torch().is_newer_than_run and traced_evidence(settings).uses_torch_compile


def _moved_into_place(
    apps: list[BuiltApp], unproven: Path, root: Path, dist: Path, reporter: Reporter
) -> list[BuiltApp]:
    """Put what was frozen in dist/, or if any of it failed its proof, aside. Return the apps as they then are."""
    failed = Dist(root / _FAILED, reporter)
    destination = failed if any(app.verdict.has_failed for app in apps) else Dist(dist, reporter)
    for new in sorted(unproven.glob("*")):
        failed.remove(new.name)
        destination.put(new)
    moved = []
    for app in apps:
        if app.executable.is_relative_to(unproven):  # unless a spec file has put it elsewhere
            app = app._replace(executable=destination.folder / app.executable.relative_to(unproven))
        moved.append(app)
    return moved
