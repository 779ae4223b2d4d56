"""Starting a program under the tracer, and reading what it used once it has ended."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..cache import cache_folder
from ..installed import distributions_of, pinned_versions
from ..record import Record, Usage, distribution_entries, merge, read_record
from .journal import DISTRIBUTION, KEPT, MAPPED, PROBLEM, Entries, read_journals
from .layout import Layout
from .program import Program
from .task import TASK_VARIABLE, Task, traced_environment
from .used_files import RunFiles, UsedFiles
from .used_libraries import used_libraries


class Observation(NamedTuple):
    """What one run did."""

    # What it used.
    seen: Record
    # Loads that freeze-ops itself could not handle.
    problems: list[str]
    layout: Layout
    files: RunFiles
    entries: Entries
    # What libraries generated, by name in the archive beside the record.
    kept: dict[str, bytes]


class Launch:
    """One run of a program in `folder`. Its processes leave what they see in `spool`, an empty folder."""

    def __init__(self, root: Path, program: Program, arguments: Sequence[str], folder: Path, spool: Path) -> None:
        self.program = program
        self.folder = folder
        self.spool = spool
        self._arguments = arguments
        (spool / "started").touch()
        started_ns = (spool / "started").stat().st_mtime_ns
        self._task = Task(str(root), str(self._script_folder(root)), str(spool), started_ns)

    def stand_in_for(self, folder: Path) -> None:
        """Say that the run is in a scratch folder, and that its ops' relative paths are meant for this one."""
        self._task = self._task._replace(usual_folder=str(folder))

    def generate_for(self, cpu_levels: Sequence[str], earlier_record: Path | None) -> None:
        """Say which CPU levels generated code is for, and which record's caches to start from."""
        self._task = self._task._replace(cpu_levels=cpu_levels, earlier_record=str(earlier_record or ""))

    def command(self) -> list[str]:
        """Return the whole command line."""
        program = self.program
        if program.script is not None:
            start = [self._spelling_of(program.script)]
        elif program.function:
            launcher = self.spool / "bin" / program.name  # so that sys.argv[0] has the name that pip would give it
            launcher.parent.mkdir(exist_ok=True)
            launcher.write_text(program.launcher_text, "utf-8")
            start = [str(launcher)]
        else:
            start = ["-m", program.module]
        return [sys.executable, *start, *self._arguments]

    def environment(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Return this process's environment with the run's own variables, and those that start the tracer."""
        environment = {**os.environ, **variables, TASK_VARIABLE: json.dumps(self._task)}
        import_root = self.program.import_root
        if import_root is not None and import_root.resolve() not in self._default_path():
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(import_root), environment.get("PYTHONPATH")]))
        environment = traced_environment(environment)
        environment["FREEZE_OPS_CACHE"] = str(cache_folder())  # the app may change HOME or its folder
        return environment

    def observe(self, status: int, inputs: Sequence[str], mapped: set[str]) -> Observation:
        """Read what the run left. `inputs` are its declared ones, and `mapped` binaries that were seen in it."""
        records = list(map(read_record, sorted(self.spool.glob("*.record"))))
        entries = read_journals(self.spool)
        entries[MAPPED].update((binary,) for binary in mapped)

        layout = Layout(self._task, entries)
        files = RunFiles(entries, self._inputs([*self._arguments, *inputs], layout), self._task.started_ns)
        problems = sorted(message for (message,) in entries[PROBLEM])
        seen = _trustworthy_part(records, status, problems)
        seen = replace(seen, used=_usage(layout, files, entries, seen))
        kept = {name: Path(path).read_bytes() for name, path in sorted(entries[KEPT]) if os.path.isfile(path)}
        return Observation(seen, problems, layout, files, entries, kept)

    def _script_folder(self, root: Path) -> Path:
        script = self.program.script
        if script is not None:
            return script.resolve() if script.is_dir() else script.resolve().parent
        if not self.program.function and self.folder.is_relative_to(root):
            return self.folder
        return self.program.import_root or root

    def _spelling_of(self, script: Path) -> str:
        if script.is_relative_to(self.folder) and not script.name.startswith("-"):
            return str(script.relative_to(self.folder))
        return str(script)

    def _default_path(self) -> list[Path]:
        """Return the folders that the app's Python searches by itself. Our own first entry is not one."""
        folders = [Path(entry).resolve() for entry in sys.path[1:]]
        if not self.program.function:
            folders.append(self.folder.resolve())
        return folders

    def _inputs(self, words: Sequence[str], layout: Layout) -> list[Path]:
        """Return the files and folders that these words name, other than folders of code."""
        inputs = []
        for word in words:
            for text in {word, word.partition("=")[2]}:
                path = Path(os.path.abspath(self.folder / text))
                if text and os.path.exists(path) and not any(file.is_relative_to(path) for file in layout.module_files):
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
