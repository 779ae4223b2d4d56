"""The pass that adds what the traced runs used: modules, files, metadata and shared libraries."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from ..installed import version_of
from ..integrations import Claim, Entry, Kind, entries_of
from ..record import AND_BELOW, Usage
from ..reporter import Reporter
from .inventory import Inventory
from .locator import Locator
from .wording import some_of

_LISTED = "a traced run listed its folder"
_TRACE_AGAIN = "Run `freeze-ops trace --fresh` on the app."


def find_traced_modules(used: Usage, locator: Locator) -> dict[str, Path]:
    """Return the recorded modules that are here, with every module in a folder that was listed."""
    names = set(used.found_modules)
    for place, path in _listed_paths((*used.listed, *used.searched), locator).items():
        parts = _module_parts(place)
        is_module = path.suffix == ".py" or (path / "__init__.py").is_file()
        if is_module and all(map(str.isidentifier, parts)) and parts[-1] != "__main__":
            names.add(".".join(parts))
    modules = {}
    for name in sorted(names):
        file = locator.module(name)
        if file is not None:
            modules[name] = file
    return modules


def own_import_roots(modules: dict[str, Path], locator: Locator) -> set[Path]:
    """Return the folders that the app's own modules among these are imported from."""
    roots = set()
    for name, file in modules.items():
        if name.partition(".")[0] not in sys.stdlib_module_names and not locator.is_installed(file):
            depth = name.count(".") + file.name.startswith("__init__.")
            if file.relative_to(file.parents[depth]).parts[0].partition(".")[0] == name.partition(".")[0]:
                roots.add(file.parents[depth])
    return roots


def add_traced_usage(inventory: Inventory, used: Usage, locator: Locator, modules: dict[str, Path]) -> None:
    """Add all that the record names. `modules` is what `find_traced_modules` returned."""
    reasons = dict.fromkeys(used.probed, "a traced run asked whether it exists")
    reasons |= dict.fromkeys(used.modules, "a traced run imported it")
    for name, path in modules.items():
        inventory.add(Entry(Kind.MODULE, name, reasons.get(name, _LISTED), path))
    for name in used.versions:
        inventory.add(Entry(Kind.METADATA, name, "a traced run used its distribution"))

    listed = _listed_paths(used.listed, locator)
    looked_at = entries_of(Kind.FILE, listed, _LISTED, Claim.LOOKED_AT)
    looked_at += entries_of(Kind.FILE, _found(used.tested, locator), "a traced run looked for it", Claim.LOOKED_AT)
    for entry in looked_at:
        inventory.add(entry._replace(kind=Kind.FOLDER) if os.path.isdir(entry.path or "") else entry)
    for place, folder in _listed_paths((*used.listed, *used.searched), locator, only_tops=True).items():
        inventory.add(Entry(Kind.FOLDER, place, "a traced run listed it", folder))
    inventory.add_all(entries_of(Kind.FILE, _found(used.read, locator), "a traced run read it"))
    inventory.add_all(entries_of(Kind.OPENED_LIBRARY, _found(used.libraries, locator), "a traced run opened it"))


def changed_distributions(used: Usage) -> list[str]:
    """Return words for each distribution whose version is not the traced one."""
    changed = []
    for name, traced_version in used.versions.items():
        version = version_of(name)
        if traced_version and version != traced_version:
            changed.append(f"{name} was {traced_version} and is {version or 'not installed'}")
    return changed


def warn_of_changes(used: Usage, locator: Locator, modules: dict[str, Path], reporter: Reporter) -> None:
    """Say what is no longer as it was when the app was traced."""
    changed = changed_distributions(used)
    if changed:
        reporter.warn(
            f"packages have changed since the app was traced: {some_of(changed)}. "
            f"They may use files that the record does not name. {_TRACE_AGAIN}"
        )

    places = [*used.read, *used.tested, *used.libraries, *used.zip_files]
    places += [*(place.removesuffix(AND_BELOW) for place in used.listed)]
    gone = [place for place in places if not locator.paths(place)]
    for name in used.found_modules:
        # The standard library differs between releases of Python.
        if name not in modules and name.partition(".")[0] not in sys.stdlib_module_names:
            gone.append(f"the module {name}")
    if gone:
        reporter.warn(
            f"the traced app used what is now gone, and the bundle will lack it: {some_of(gone)}. "
            f"Put it back, or if the app no longer needs it: {_TRACE_AGAIN}"
        )


def _module_parts(place: str) -> list[str]:
    """Return the parts of the name that a .py file at this place is imported by."""
    return place.removesuffix(".py").removesuffix("/__init__").split("/")


def _found(places: Iterable[str], locator: Locator) -> dict[str, Path]:
    found = {}
    for place in places:
        for path in locator.paths(place)[:1]:
            found[place] = path
    return found


def _listed_paths(listed: Iterable[str], locator: Locator, *, only_tops: bool = False) -> dict[str, Path]:
    """Return each listed folder, and unless `only_tops` what is in it now, by place. Dot files are left."""
    paths = {}
    unread = list(listed)
    while unread:
        entry = unread.pop()
        place = entry.removesuffix(AND_BELOW)
        for folder in filter(Path.is_dir, locator.paths(place)):
            paths[place] = folder
            for child in folder.iterdir():
                if child.name.startswith(".") or child.name == "__pycache__" or not child.exists():
                    continue
                if not only_tops:
                    paths[f"{place}/{child.name}"] = child
                if entry.endswith(AND_BELOW) and child.is_dir() and not child.is_symlink():
                    unread.append(f"{place}/{child.name}{AND_BELOW}")
    return paths
