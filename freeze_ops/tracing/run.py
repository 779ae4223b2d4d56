"""Running an app once, and adding what it used to the project's record."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..cache import Cache, key_of
from ..config import TRACE_RECORD, Settings, find_root, load_settings
from ..errors import PackError, SettingsError
from ..installed import distributions_of, pinned_versions
from ..integrations import open_context
from ..record import Record, Usage, distribution_entries, merge, read_record, write_record
from ..reporter import Reporter
from .app_process import AppProcess
from .journal import DISTRIBUTION, MAPPED, PROBLEM, Entries, read_journals
from .layout import Layout
from .task import Task
from .used_files import RunFiles, UsedFiles
from .used_libraries import used_libraries
from .warnings import binary_warnings, cpu_flag_warnings


class TraceResult(NamedTuple):
    settings: Settings
    # The app's exit status.
    status: int
    # What this run used.
    seen: Record
    # Loads that freeze-ops itself could not handle.
    problems: list[str]


def trace_command(command: Sequence[str], reporter: Reporter, *, fresh: bool) -> TraceResult:
    """Run a script or `-m module` with its arguments, and add what it uses to its project's record."""
    script = _script_of(command)
    settings = load_settings(find_root(script), after_prebuild=True)
    path = settings.root / TRACE_RECORD
    # Refuse bad settings or a damaged record now, and not after the app has run for an hour.
    context = open_context(settings, reporter)
    context.check_targets()
    if not fresh:
        read_record(path)

    with tempfile.TemporaryDirectory(prefix="freeze-ops-trace-") as folder:
        task = _new_task(settings.root, script, Path(folder))
        app = AppProcess(task)
        status = app.run(command, {})
        records = list(map(read_record, sorted(Path(folder).glob("*.record"))))
        entries = read_journals(Path(folder))
        entries[MAPPED].update((binary,) for binary in app.mapped)

    layout = Layout(task, entries)
    run_files = RunFiles(entries, _inputs_in(command[1:], layout), task.started_ns)
    problems = sorted(message for (message,) in entries[PROBLEM])
    seen = _trustworthy_part(records, status, problems)
    seen = replace(seen, used=_usage(layout, run_files, entries, seen))
    whole = _save(path, seen, replace_earlier=fresh and status == 0, fresh=fresh)

    for package, message in (*binary_warnings(layout, run_files, entries), *cpu_flag_warnings(context, seen, whole)):
        if not settings.ignores_warnings_about(package):
            reporter.warn(f'{message} If this does not apply, add "{package}" to ignore-warnings.')
    return TraceResult(settings, status, seen, problems)


def _script_of(command: Sequence[str]) -> Path | None:
    if command[0] == "-m":
        return None
    script = Path(command[0])
    if not script.exists():
        raise SettingsError(f"{script} does not exist.")
    return script


def _new_task(root: Path, script: Path | None, spool: Path) -> Task:
    script_folder = Path.cwd()
    if script is not None:
        script_folder = script.resolve() if script.is_dir() else script.resolve().parent
    (spool / "started").touch()
    return Task(str(root), str(script_folder), str(spool), (spool / "started").stat().st_mtime_ns)


def _inputs_in(arguments: Sequence[str], layout: Layout) -> list[Path]:
    """Return the files and folders that the command line names, other than folders of code."""
    inputs = []
    for argument in arguments:
        for text in {argument, argument.partition("=")[2]}:
            if text and os.path.exists(text):
                path = Path(os.path.abspath(text))
                if not any(module.is_relative_to(path) for module in layout.module_files):
                    inputs.append(path)
    return inputs


def _usage(layout: Layout, run: RunFiles, entries: Entries, seen: Record) -> Usage:
    files = UsedFiles(layout, run, entries)
    libraries = used_libraries(layout, run, entries)
    distributions = distributions_of(layout.installed_packages)
    distributions.update(name for (name,) in entries[DISTRIBUTION])
    # What a package reads on its way to the loader is bundled with its op.
    with_ops = {file.source.removeprefix("{project}/") for file in seen.files if file.is_read}
    return Usage(
        search_path=tuple(layout.search_path()),
        distributions=distribution_entries(pinned_versions(distributions)),
        read=tuple(sorted(files.read - libraries)),
        tested=tuple(sorted(files.tested - libraries)),
        listed=tuple(sorted(files.listed)),
        libraries=tuple(sorted(libraries)),
        not_bundled=tuple(sorted(files.not_bundled - with_ops)),
        modules=tuple(sorted(layout.modules)),
    )


def _trustworthy_part(records: list[Record], status: int, problems: list[str]) -> Record:
    """Merge the processes' records, less the loads that a bundle could not repeat. Add to `problems` why."""
    files_by_identity: dict[object, set[object]] = {}
    for record in records:
        for load in record.loads:
            files_by_identity.setdefault(load.identity, set()).add((frozenset(load.sources), load.includes))
    seen = merge(records)
    loads = []
    for load in seen.loads:
        if len(files_by_identity[load.identity]) > 1:
            # Unrecorded, each of those calls gets an error rather than the other's binary.
            problems.append(f"two calls load '{load.name}' from different files that a bundle could not tell apart.")
        elif load.failure is None or status == 0:  # or nothing shows that the library caught the failure
            loads.append(load)
    return replace(seen, loads=tuple(loads))


def _save(path: Path, seen: Record, *, replace_earlier: bool, fresh: bool) -> Record:
    """Write the record, and return the whole of it."""
    with Cache().lock(key_of(path)):
        earlier = Record()
        # A run that fails replaces nothing, even with --fresh, unless the old record is beyond reading.
        if not replace_earlier:
            try:
                earlier = read_record(path)
            except PackError:
                if not fresh:
                    raise
        whole = merge([earlier, seen])
        write_record(path, whole)
    return whole
