"""Sorting what a traced run's processes wrote down into its Evidence."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..installed import distributions_of, pinned_versions
from ..record import Evidence, Usage, distribution_entries, merge, read_record
from ..runs import ResolvedRun
from .journal import DISTRIBUTION, KEPT, MODULE, PROBED, PROBLEM, Entries
from .layout import Layout
from .task import Task
from .used_files import RunFiles, UsedFiles
from .used_libraries import used_libraries

# The kinds of thing that a trace sees.
WATCHED = ("ops", "kernels", "modules", "probes for modules", "files", "libraries")


class Observation(NamedTuple):
    """What one run did."""

    evidence: Evidence
    # Loads that freeze-ops itself could not handle.
    problems: list[str]
    layout: Layout
    files: RunFiles
    entries: Entries
    # What libraries generated, by name in the archive beside the record.
    kept: dict[str, bytes]


def observe(
    resolved: ResolvedRun,
    root: Path,
    task: Task,
    entries: Entries,
    written: Mapping[Path, Path],
    *,
    has_succeeded: bool,
) -> Observation:
    """Return what a run did. `written` has where each file that it wrote in a shelter now is."""
    for kind in (MODULE, PROBED):  # code that the run made for itself is gone again
        entries[kind] = {
            (name, file) for name, file in entries[kind] if Path(file) not in written or os.path.exists(file)
        }
    layout = Layout(root, script_folder_of(resolved, root), entries)
    files = RunFiles(entries, layout, _inputs(resolved, layout), written, task.started_ns)

    kept = {}
    for name, file in sorted(entries[KEPT]):
        path = written.get(Path(file), Path(file))
        if path.is_file():
            kept[name] = path.read_bytes()

    problems = sorted(message for (message,) in entries[PROBLEM])
    parts = [read_record(path).evidence() for path in sorted(Path(task.spool).glob("*.record"))]
    evidence = _trustworthy_part(parts, has_succeeded, problems)
    evidence = replace(evidence, archive=tuple(kept), used=_usage(layout, files, entries, evidence))
    return Observation(evidence, problems, layout, files, entries, kept)


def script_folder_of(resolved: ResolvedRun, root: Path) -> Path:
    """Return the folder that Python puts first on sys.path: the script's, or for a module the working folder."""
    program = resolved.program
    assert program is not None
    if program.script is not None:
        return program.script.resolve() if program.script.is_dir() else program.script.resolve().parent
    if not program.function and resolved.folder.is_relative_to(root):
        return resolved.folder
    return program.import_root or root


def _inputs(resolved: ResolvedRun, layout: Layout) -> list[Path]:
    """Return a run's declared inputs, and what its arguments name, other than a package or a root of the app's code."""
    inputs = [Path(os.path.abspath(resolved.folder / name)) for name in resolved.run.inputs]
    for word in resolved.arguments:
        for text in filter(None, {word, word.partition("=")[2]}):
            path = Path(os.path.abspath(resolved.folder / text))
            is_code = path / "__init__.py" in layout.module_files or any(
                root.is_relative_to(path) for root in layout.own_roots
            )
            if os.path.exists(path) and not is_code:
                inputs.append(path)
    return inputs


def _usage(layout: Layout, run: RunFiles, entries: Entries, seen: Evidence) -> Usage:
    files = UsedFiles(layout, run, entries)
    libraries = used_libraries(layout, run, entries)
    distributions = distributions_of(layout.installed_packages)
    distributions.update(name for (name,) in entries[DISTRIBUTION])
    # What a package reads on its way to the loader is bundled with its op.
    with_ops = {file.source.removeprefix("{project}/") for file in seen.files if file.is_read}
    only_probed = {name for name, _ in entries[PROBED]} - {name for name, _ in entries[MODULE]}
    return Usage(
        search_path=tuple(layout.search_path()),
        distributions=distribution_entries(pinned_versions(distributions)),
        read=tuple(sorted(files.read - libraries)),
        tested=tuple(sorted(files.tested - libraries)),
        listed=tuple(sorted(files.listed)),
        searched=tuple(sorted(files.searched - files.listed)),
        written=tuple(sorted(files.written)),
        libraries=tuple(sorted(libraries)),
        not_bundled=tuple(sorted(files.not_bundled - with_ops)),
        modules=tuple(sorted(layout.modules - only_probed)),
        probed=tuple(sorted(layout.modules & only_probed)),
    )


def _trustworthy_part(parts: list[Evidence], has_succeeded: bool, problems: list[str]) -> Evidence:
    """Merge the processes' evidence, less the loads that a bundle could not repeat. Add to `problems` why."""
    files_by_identity: dict[object, set[object]] = {}
    for part in parts:
        for load in part.loads:
            files_by_identity.setdefault(load.identity, set()).add((frozenset(load.sources), load.includes))
    seen = merge(parts)
    loads = []
    for load in seen.loads:
        if len(files_by_identity[load.identity]) > 1:
            # Unrecorded, each of those calls gets an error rather than the other's binary.
            problems.append(f"two calls load '{load.name}' from different files that a bundle could not tell apart.")
        elif load.failure is None or has_succeeded:  # or nothing shows that the library caught the failure
            loads.append(load)
    return replace(seen, loads=tuple(loads))
