"""Carrying out an Inventory in one of PyInstaller's Analysis objects."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from PyInstaller.building.api import COLLECT
from PyInstaller.config import CONF

from ...bundling import (
    BUILDING_VARIABLE,
    Entry,
    Kind,
    Plan,
    check_bundle,
    finish_inventory,
    open_app,
    plan_freeze,
    report_dropped,
    stripped_copy,
    warn_of_modules_lacked,
    write_digests,
)
from ...errors import FreezeOpsError
from ...files import write_if_changed
from ...reporter import Reporter
from . import search
from .analysis_inputs import overrides_of, scripts_of
from .messages import REPORTER, FreezeEnded

_START_SCRIPT = "freeze_ops_start"
# PyInstaller's code for each kind of file, with what it is to us and why PyInstaller has one.
_FOUND = {
    "DATA": (Kind.FILE, "a hook, an option or the spec file names it"),
    "EXTENSION": (Kind.LIBRARY, "an import leads to it"),
    "BINARY": (Kind.LIBRARY, "another binary is linked to it, or a hook names it"),
    "SYMLINK": (Kind.LINK, "another binary looks for a library there"),
}

# An item of PyInstaller's lists: its place in the bundle, its source or a link's target, and its code.
Item = tuple[str, str, str]


@contextlib.contextmanager
def errors_end_the_build() -> Iterator[None]:
    try:
        yield
    except (FreezeOpsError, OSError) as error:
        raise FreezeEnded(str(error)) from None


def plan_for(analysis: Any, modules: Mapping[str, Path], reporter: Reporter = REPORTER) -> Plan:
    """Choose and build the app's ops. `modules` are those that its imports lead to."""
    work = Path(CONF["workpath"], f"freeze-ops-{analysis.invcnum}")
    suffix = f"_{analysis.invcnum + 1}" if analysis.invcnum else ""
    with errors_end_the_build():
        scripts, overrides = scripts_of(analysis), overrides_of(analysis)
        choice = search.choice_for(analysis)
        return plan_freeze(
            scripts, modules, work, reporter, overrides, suffix=suffix, excluded=analysis.excludes, choice=choice
        )


def collect(hook_api: Any, plan: Plan) -> None:
    """Name what PyInstaller should collect and follow."""
    inventory = plan.inventory
    for folder in map(str, sorted(plan.search_path)):
        if folder not in hook_api.module_graph.path:
            hook_api.module_graph.path.append(folder)
    hook_api.add_imports(*sorted(inventory.modules))
    for name in inventory.sources:
        hook_api.set_module_collection_mode(name, "pyz+py")
    # As triples, because pairs are taken for glob patterns.
    hook_api.add_datas([_item_of(entry, "DATA") for entry in inventory.of(Kind.FILE)])
    libraries = inventory.of(Kind.LIBRARY, Kind.OPENED_LIBRARY, Kind.SYSTEM_LIBRARY)
    hook_api.add_binaries([_item_of(entry, "BINARY") for entry in libraries])


def finish_analysis(analysis: Any, plan: Plan) -> None:
    """Make the lists of a complete analysis those of the bundle's Inventory, and check the bundle."""
    plan.freezer = "pyinstaller"
    if plan.pack:
        _write_digests_after_collecting()
        start_script = plan.work / f"{_START_SCRIPT}{plan.suffix}.py"
        write_if_changed(start_script, plan.start_code("sys._MEIPASS").encode())
        analysis.scripts = [(start_script.stem, str(start_script), "PYSOURCE"), *analysis.scripts]

    _add_modules_not_found(analysis, plan)
    items = [*analysis.datas, *analysis.binaries]
    codes = {Path(place).as_posix(): code for place, _, code in items}
    inventory = finish_inventory(plan, _found_by(analysis))
    _keep_modules(analysis, inventory.modules)
    analysis.datas, analysis.binaries = [], []
    for entry in inventory.on_disk():
        code = _code_for(entry, codes.get(entry.name))
        (analysis.binaries if code in ("BINARY", "EXTENSION") else analysis.datas).append(_item_of(entry, code))
    check_bundle(plan, {place: Path(path) for place, path, _ in analysis.binaries})
    report_dropped(inventory, plan.choice, REPORTER)
    warn_of_modules_lacked(plan, {*inventory.modules, *map(_module_at, inventory.files)}, REPORTER)


def _keep_modules(analysis: Any, modules: Mapping[str, Entry]) -> None:
    compiled = CONF["code_cache"].get(id(analysis.pure)) or {}
    kept = []
    for name, path, code in analysis.pure:
        if name not in modules:
            continue
        if modules[name].replacement is not None:
            path = str(modules[name].replacement)
            compiled.pop(name, None)
        kept.append((name, path, code))
    analysis.pure[:] = kept  # in place, since PyInstaller knows the list by its id


@functools.cache
def _write_digests_after_collecting() -> None:
    if os.environ.get(BUILDING_VARIABLE):  # `build` has more to add first
        return
    real_assemble = COLLECT.assemble

    def assemble(collect: Any) -> None:
        real_assemble(collect)
        with contextlib.suppress(FreezeOpsError):  # it is another folder of the spec file's
            write_digests(open_app(Path(collect.name), needs_pack=True))

    COLLECT.assemble = assemble


def _add_modules_not_found(analysis: Any, plan: Plan) -> None:
    """Add the app's own modules that only an import hook can find, such as an editable install's."""
    found = {name for name, _, _ in (*analysis.pure, *analysis.scripts)}
    found.update(_module_at(place) for place, _, _ in (*analysis.datas, *analysis.binaries))
    for name, entry in sorted(plan.inventory.modules.items()):
        if name not in found and entry.path in plan.own_files:
            analysis.pure.append((name, str(entry.path), "PYMODULE"))


def _module_at(place: str) -> str:
    """Return the name of the module that a file would be."""
    *packages, name = Path(place).parts
    if not name.endswith((".py", ".pyc", ".so", ".pyd")):
        return ""
    return ".".join([*packages, name.partition(".")[0]]).removesuffix(".__init__")


def _found_by(analysis: Any) -> Iterator[Entry]:
    for name, path, _ in analysis.scripts:
        yield Entry(Kind.MODULE, name, "it runs as the app starts", Path(path))
    for name, path, _ in analysis.pure:
        is_namespace = path in (None, "-")
        yield Entry(Kind.MODULE, name, "an import leads to it", None if is_namespace else Path(path))
    for place, path, code in (*analysis.datas, *analysis.binaries):
        kind, reason = _FOUND.get(code, _FOUND["DATA"])
        yield Entry(kind, Path(place).as_posix(), reason, Path(path))


def _code_for(entry: Entry, pyinstallers_code: str | None) -> str:
    if entry.kind is Kind.LINK:
        return "SYMLINK"
    if pyinstallers_code is not None:
        return pyinstallers_code
    is_op = entry.kind is Kind.PACK and not entry.name.endswith((".json", ".zip"))
    return "BINARY" if is_op or entry.kind in (Kind.LATE_LIBRARY, Kind.LIBRARY) else "DATA"


def _item_of(entry: Entry, code: str) -> Item:
    assert entry.path is not None
    source = entry.replacement or entry.path
    if entry.is_stripped and not entry.replacement:
        source = stripped_copy(source)
    return os.path.normpath(entry.name), str(source), code
