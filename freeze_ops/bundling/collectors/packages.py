"""Collecting whole packages: the app's own, the distributions that stay, and the standard library."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from ...config import declared_project_name
from ...installed import CONDA, Owner, distributions_of, metadata_files, usual_name
from ...integrations import Claim, Entry, Kind, Module, entries_of
from ..import_scan import module_at
from ..inventory import Inventory, is_metadata
from ..plan import Plan
from ..standard_library import standard_files, standard_place


def own_packages(plan: Plan, inventory: Inventory) -> Iterator[Entry]:
    """Yield all that lies in them. The rules leave out what a wheel would not have."""
    code = plan.code
    reason = "its package ships whole"
    for name, path in code.modules.items():
        if name in code.imported:
            yield Entry(Kind.MODULE, name, "the app imports it", path)
        else:
            yield Entry(Kind.MODULE, name, reason, path, Claim.SPARE)
    for file in code.package_files.values():
        yield Entry(Kind.FOLDER if file.path.is_dir() else Kind.FILE, file.place, reason, file.path, Claim.SPARE)


def distributions(plan: Plan, inventory: Inventory) -> Iterator[Entry]:
    """Yield their files, and the modules of those that the app may import and no run did. Modules get bytecode."""
    selection = plan.selection
    reason = "its distribution is kept"
    for place, (path, distribution) in selection.files().items():
        if not is_metadata(place):
            yield Entry(Kind.FILE, place, reason, path, Claim.SPARE)
        is_untraced = distribution in selection.untraced or not plan.used.modules
        if is_untraced and plan.has_real_files and not plan.is_searched and module_at(place):
            yield Entry(Kind.MODULE, module_at(place), reason, path, Claim.SPARE)


def metadata(plan: Plan, inventory: Inventory) -> Iterator[Entry]:
    used = {*plan.used.versions, *distributions_of({load.package for load in plan.app.evidence.loads})}
    reasons = dict.fromkeys(set(map(usual_name, used)) - plan.selection.dropped, "a traced run used its distribution")
    if plan.has_whole_packages:
        own = distributions_of({name.partition(".")[0] for name in plan.code.modules})
        own.add(declared_project_name(plan.settings.folder))
        reasons |= dict.fromkeys(set(map(usual_name, own)) - plan.selection.dropped, "it is the app's")
        reasons |= dict.fromkeys(plan.selection.kept, "its distribution is kept")
    for name, reason in sorted(reasons.items()):
        if not name.startswith(CONDA):
            yield from entries_of(Kind.FILE, metadata_files(name), reason)


def standard_library(plan: Plan, inventory: Inventory) -> Iterator[Entry]:
    """Where the freezer searches, it decides what the bundle has of that."""
    reason = "it is in the standard library"
    for place, path in standard_files(plan.selection.dropped_parts) if not plan.is_searched else ():
        yield Entry(Kind.FILE, standard_place(place), reason, path, Claim.SPARE)
        if not plan.used.modules and module_at(place):
            yield Entry(Kind.MODULE, module_at(place), reason, path, Claim.SPARE)


def files_of_modules(plan: Plan, inventory: Inventory) -> Iterator[Entry]:
    """Yield each module's file, in a bundle that has no archive of code. Its text has no claim to be there."""
    for entry in inventory.modules.values() if plan.has_real_files else ():
        if entry.path is None or entry.path.is_dir():  # a namespace package, which its modules' files make
            continue
        yield Entry(Kind.FILE, place_of_module(plan, entry.name, entry.path), entry.reason, entry.path, Claim.SPARE)


def place_of_module(plan: Plan, name: str, path: Path) -> str:
    place = Module(name, path).place
    return standard_place(place) if plan.owners.of(path).owner is Owner.STANDARD_LIBRARY else place
