"""Carrying out a Plan in one of PyInstaller's Analysis objects."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from PyInstaller import log
from PyInstaller.config import CONF

from ...bundling import (
    Plan,
    check_bundle,
    displacing_libraries,
    is_driver_file,
    links_by_name,
    plan_freeze,
    stripped_copy,
)
from ...errors import FreezeOpsError
from ...files import write_atomically
from ...installed import metadata_files
from ...pack import BUNDLED_PACK
from ...reporter import Reporter

REPORTER = Reporter(log.getLogger(__name__))
_START_SCRIPT = "freeze_ops_start"

# An item of PyInstaller's lists: its place in the bundle, its source or a link's target, and its kind.
Entry = tuple[str, str, str]


@contextlib.contextmanager
def errors_end_the_build() -> Iterator[None]:
    try:
        yield
    except (FreezeOpsError, OSError) as error:
        raise SystemExit(f"ERROR: freeze-ops: {error}") from None


def scripts_of(analysis: Any) -> list[Path]:
    return [Path(script).absolute() for script in analysis.inputs]


def overrides_of(analysis: Any) -> Any:
    """Return the settings that a spec file gives, or None."""
    return analysis.hooksconfig.get("freeze_ops", analysis.hooksconfig.get("freeze-ops"))


def hook_folders(analysis: Any) -> list[str]:
    folders = []
    for entry in analysis.hookspath:  # newer releases give each with a priority
        folders.append(entry if isinstance(entry, str) else entry[0])
    return folders


def plan_for(analysis: Any, modules: Mapping[str, Path], reporter: Reporter = REPORTER) -> Plan:
    """Choose and build the app's ops. `modules` are those that its imports lead to."""
    with errors_end_the_build():
        return plan_freeze(scripts_of(analysis), modules, _work_folder(analysis), reporter, overrides_of(analysis))


def collect(hook_api: Any, plan: Plan) -> None:
    """Name what PyInstaller should collect and follow."""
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


def finish_analysis(analysis: Any, plan: Plan) -> None:
    """Edit the lists of a complete analysis."""
    if plan.pack:
        _remove_unwanted_libraries(analysis)
        start_script = _work_folder(analysis) / f"{_START_SCRIPT}.py"
        write_atomically(start_script, plan.start_code("sys._MEIPASS").encode())
        analysis.scripts.insert(0, (_START_SCRIPT, str(start_script), "PYSOURCE"))
    _add_what_is_still_missing(analysis, plan)
    if plan.settings.prune:
        analysis.datas = _pruned(analysis.datas, plan)
        analysis.binaries = _pruned(analysis.binaries, plan)
    put_pack(analysis, plan)


def put_pack(analysis: Any, plan: Plan) -> None:
    """Give a complete analysis the plan's pack, in the place of any other, and check the bundle.

    Only now, or PyInstaller would look up the ops' libraries by itself, and find the system's libgomp and
    libcudart, which would then displace torch's.
    """
    if plan.pack:
        analysis.datas = [entry for entry in analysis.datas if not is_in_pack(entry)]
        analysis.binaries = [entry for entry in analysis.binaries if not is_in_pack(entry)]
    for place, path in plan.pack_files.items():
        if path.suffix in (".json", ".zip"):
            analysis.datas += _entries({place: path}, "DATA")
        else:
            analysis.binaries += _entries({place: path}, "BINARY")
    check_bundle(plan, {place: Path(path) for place, path, _ in analysis.binaries})


def is_in_pack(entry: Entry) -> bool:
    return entry[0].startswith(BUNDLED_PACK + os.sep)


def _work_folder(analysis: Any) -> Path:
    return Path(CONF["workpath"], f"freeze-ops-{analysis.invcnum}")


def _entries(files: dict[str, Path], kind: str) -> list[Entry]:
    return [(os.path.normpath(place), str(path), kind) for place, path in files.items()]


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


def _pruned(entries: list[Entry], plan: Plan) -> list[Entry]:
    kept = []
    for place, source, kind in entries:
        if plan.prunes(place) or (kind == "SYMLINK" and plan.prunes(source)):
            continue
        if kind != "SYMLINK":
            source = str(stripped_copy(place, Path(source)))
        kept.append((place, source, kind))
    return kept
