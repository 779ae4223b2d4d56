"""What the hooks in hooks/ call. Every private name of PyInstaller's that we use is in this file.

The work is in two parts. The hook itself runs during the analysis, and names what PyInstaller should collect.
`_finish_analysis` runs when the analysis is complete, and edits its lists of files.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PyInstaller import log
from PyInstaller.config import CONF

from ...bundling import (
    Plan,
    check_bundle,
    displacing_libraries,
    is_driver_file,
    is_unused,
    links_by_name,
    plan_freeze,
    stripped_copy,
)
from ...config import TRACE_RECORD, find_root, root_candidates
from ...errors import FreezeOpsError
from ...files import write_atomically
from ...installed import metadata_files
from ...record import generated_file
from ...reporter import Reporter
from . import staleness

_START_SCRIPT = "freeze_ops_start"
_reporter = Reporter(log.getLogger(__name__))

# An item of PyInstaller's lists: its place in the bundle, its source or a link's target, and its kind.
Entry = tuple[str, str, str]


def hook(hook_api: Any) -> None:
    """Plan the app's bundle, and have PyInstaller carry the plan out."""
    analysis = hook_api.analysis
    # Several modules' hooks lead here, and the first does it all.
    if analysis is None or vars(analysis).setdefault("freeze_ops_hook", hook_api) is not hook_api:
        return
    started = time.perf_counter()
    work = Path(CONF["workpath"], f"freeze-ops-{analysis.invcnum}")
    scripts = [Path(script).absolute() for script in analysis.inputs]
    overrides = analysis.hooksconfig.get("freeze_ops", analysis.hooksconfig.get("freeze-ops"))
    with _errors_end_the_build():
        plan = plan_freeze(scripts, _collected_modules(hook_api), work, _reporter, overrides)
    _collect(hook_api, plan)
    seconds_in_hook = time.perf_counter() - started

    # Analysis saves its result as soon as it has one, so that is where its lists are final.
    save = analysis._save_guts

    def finish_and_save() -> None:
        resumed = time.perf_counter()
        with _errors_end_the_build():
            _finish_analysis(analysis, plan, work)
        if plan.pack:
            _reporter.note(f"done in {seconds_in_hook + time.perf_counter() - resumed:.2f} s")
        save()

    analysis._save_guts = finish_and_save


def hook_if_traced(hook_api: Any) -> None:
    """Do the same for an app that has a trace record, whatever it imports. Leave any other app alone."""
    analysis = hook_api.analysis
    if analysis is None or "freeze_ops_hook" in vars(analysis):
        return
    script = Path(analysis.inputs[-1]).absolute()
    if (find_root(script) / TRACE_RECORD).is_file():
        hook(hook_api)
        return
    records = [path for path in root_candidates(script) if path.name == TRACE_RECORD]
    with contextlib.suppress(OSError):  # so that the build after its first trace analyses it again
        staleness.watch(_hook_folders(analysis), analysis.tocfilename, records, {}, with_tools=False)


@contextlib.contextmanager
def _errors_end_the_build() -> Iterator[None]:
    try:
        yield
    except (FreezeOpsError, OSError) as error:
        raise SystemExit(f"ERROR: freeze-ops: {error}") from None


def _collected_modules(hook_api: Any) -> dict[str, Path]:
    modules = {}
    for node in hook_api.module_graph.iter_graph():
        is_source = type(node).__name__ in ("SourceModule", "Package") and str(node.filename).endswith(".py")
        if is_source and os.path.isfile(node.filename):
            modules[node.identifier] = Path(node.filename)
    return modules


def _collect(hook_api: Any, plan: Plan) -> None:
    contents = plan.contents
    for folder in map(str, sorted(contents.search_path)):
        if folder not in hook_api.module_graph.path:
            hook_api.module_graph.path.append(folder)
    hook_api.add_imports(*sorted(contents.modules))
    for name in contents.sources:
        hook_api.set_module_collection_mode(name, "pyz+py")
    files = dict(contents.files)
    for name in contents.distributions:
        files |= metadata_files(name)
    # As triples, because pairs are taken for glob patterns.
    hook_api.add_datas(_entries(files, "DATA"))
    libraries = contents.libraries | contents.opened_libraries | contents.system_libraries
    hook_api.add_binaries(_entries(libraries, "BINARY"))


def _entries(files: dict[str, Path], kind: str) -> list[Entry]:
    return [(os.path.normpath(place), str(path), kind) for place, path in files.items()]


def _finish_analysis(analysis: Any, plan: Plan, work: Path) -> None:
    if plan.pack:
        _add_pack(analysis, plan)
        _remove_unwanted_libraries(analysis)
        start_script = work / f"{_START_SCRIPT}.py"
        write_atomically(start_script, plan.start_code("sys._MEIPASS").encode())
        analysis.scripts.insert(0, (_START_SCRIPT, str(start_script), "PYSOURCE"))
    _add_what_is_still_missing(analysis, plan)
    if plan.settings.prune:
        analysis.datas = _pruned(analysis.datas, work)
        analysis.binaries = _pruned(analysis.binaries, work)
    check_bundle(plan, {place: Path(path) for place, path, _ in analysis.binaries})
    _guard_against_staleness(analysis, plan)


def _add_pack(analysis: Any, plan: Plan) -> None:
    # Only now, or PyInstaller would look up the ops' libraries by itself, and find the system's libgomp and
    # libcudart, which would then displace torch's.
    for place, path in plan.pack_files.items():
        if path.suffix in (".json", ".zip"):
            analysis.datas += _entries({place: path}, "DATA")
        else:
            analysis.binaries += _entries({place: path}, "BINARY")


def _add_what_is_still_missing(analysis: Any, plan: Plan) -> None:
    """Add the empty files, the libraries that are opened late, and links to those, where the bundle has nothing."""
    taken = {Path(place).as_posix() for place, _, _ in analysis.binaries + analysis.datas}
    for place, path in plan.empty_files.items():
        if place not in taken:
            analysis.datas += _entries({place: path}, "DATA")
    for place, path in plan.contents.late_libraries.items():
        if place not in taken:
            analysis.binaries += _entries({place: path}, "BINARY")
    for name, place in links_by_name(plan, taken).items():
        analysis.datas.append((name, place, "SYMLINK"))


def _remove_unwanted_libraries(analysis: Any) -> None:
    """Drop the driver, and turn each second copy of a package's library into a link to the package's own."""
    # Another package's binary, or a ctypes call that PyInstaller saw, can bring those in.
    links = displacing_libraries([place for place, _, _ in analysis.binaries])
    kept = []
    for place, path, kind in analysis.binaries:
        if place in links:
            analysis.datas.append((place, links[place], "SYMLINK"))
        elif not is_driver_file(place):
            kept.append((place, path, kind))
    analysis.binaries = kept


def _pruned(entries: list[Entry], work: Path) -> list[Entry]:
    kept = []
    for place, source, kind in entries:
        if is_unused(place) or (kind == "SYMLINK" and is_unused(source)):
            continue
        if kind != "SYMLINK":
            source = str(stripped_copy(place, Path(source), work / "stripped"))
        kept.append((place, source, kind))
    return kept


def _guard_against_staleness(analysis: Any, plan: Plan) -> None:
    paths = [*root_candidates(plan.script), *plan.files_read, *plan.watched_folders, *plan.pack_files.values()]
    paths += [*plan.contents.files.values(), generated_file(plan.settings.root / TRACE_RECORD)]
    facts: dict[str, str] = {}
    if plan.pack:
        facts |= plan.pack.facts()
        if plan.pack.left_out:  # whatever it lacked may have been installed since
            facts["left out"] = "never"
    folders = _hook_folders(analysis)
    is_watched = staleness.watch(folders, analysis.tocfilename, paths, facts, with_tools=plan.pack is not None)
    if plan.pack and not is_watched:
        # Without the entry point, the only safe course is to make the next build analyse again.
        analysis.custom_runtime_hooks = [*analysis.custom_runtime_hooks, _START_SCRIPT]


def _hook_folders(analysis: Any) -> list[str]:
    folders = []
    for entry in analysis.hookspath:  # newer releases give each with a priority
        folders.append(entry if isinstance(entry, str) else entry[0])
    return folders
