"""The pass for what a bundle has in name only. runtime/name_only.py answers for it as the app runs."""

from __future__ import annotations

import os
from pathlib import Path

from ..binaries import read_needed
from ..files import write_if_changed
from ..installed import site_folders
from ..integrations import Claim, Entry, Kind
from ..runtime import FOLDER_MARKER, NAMES_FILE
from .inventory import Inventory, is_metadata
from .plan import Plan
from .pruning import pruned_files


def add_names(inventory: Inventory, plan: Plan) -> None:
    """Add the files that are there by name, the folders that must exist, and the list of both for the runtime."""
    inventory.add_all(plan.inventory.of(Kind.NAME_ONLY, Kind.FOLDER))
    pruned = pruned_files(inventory)
    for entry in pruned:
        if entry.path is not None and read_needed(entry.path) is None and not entry.name.startswith("nvidia/"):
            inventory.add(entry._replace(kind=Kind.NAME_ONLY, reason="it was pruned, and the app may ask for it"))
    names = inventory.of(Kind.NAME_ONLY)
    lines = [f"pruned {entry.name}" for entry in pruned]
    for entry in names:
        lines.append(f"{entry.path.stat().st_size if entry.path else entry.size} {entry.name}")
    lines += [f"unlisted {place}" for place in _partial_folders(inventory, plan.inventory)]

    needed = {entry.name for entry in inventory.of(Kind.FOLDER)} | {os.path.dirname(entry.name) for entry in names}
    needed -= {""}
    needed -= _folders_above([*needed, *(entry.name for entry in inventory.on_disk())])
    if not lines and not needed:
        return
    write_if_changed(plan.work / NAMES_FILE, os.fsencode("\0".join(sorted(lines))))
    reason = "it says what the bundle has in name only"
    inventory.add(Entry(Kind.FILE, NAMES_FILE + plan.suffix, reason, plan.work / NAMES_FILE))
    write_if_changed(plan.work / FOLDER_MARKER, b"No freezer carries an empty folder, so this file holds one open.\n")
    for folder in needed:
        inventory.add(Entry(Kind.FILE, f"{folder}/{FOLDER_MARKER}", "its folder must exist", plan.work / FOLDER_MARKER))


def _partial_folders(inventory: Inventory, planned: Inventory) -> list[str]:
    """Return the folders that no run listed, and whose listing in the bundle would be false.

    Those are the author's data folders that it has only a part of, and any that it has nothing of.
    """
    sites = tuple(f"{site}{os.sep}" for site in site_folders())
    listed = {entry.name for entry in planned.of(Kind.FOLDER) if entry.claim is not Claim.LOOKED_AT}
    folders = planned.paths_of(Kind.FOLDER)
    for entry in planned.of(Kind.FILE, Kind.NAME_ONLY):
        is_traced = entry.claim <= Claim.USED and not is_metadata(entry.name)
        if entry.path is not None and is_traced and "/" in entry.name and not str(entry.path).startswith(sites):
            folders.setdefault(os.path.dirname(entry.name), entry.path.parent)

    module_places = [name.replace(".", "/") for name in inventory.modules]
    packages = _folders_above(module_places).union(module_places)
    filled = _folders_above(list(inventory.files))
    partial = []
    for place in folders.keys() - listed - packages:
        is_an_installed_packages = str(folders[place]).startswith(sites) and place in filled
        children = {f"{place}/{name}" for name in _names_in(folders[place])}
        if not is_an_installed_packages and children - inventory.files.keys() - filled:
            partial.append(place)
    return partial


def _names_in(folder: Path) -> list[str]:
    if not os.access(folder, os.R_OK):
        return []
    return [name for name in os.listdir(folder) if not name.startswith(".") and name != "__pycache__"]


def _folders_above(places: list[str]) -> set[str]:
    folders: set[str] = set()
    for place in places:
        while (place := os.path.dirname(place)) and place not in folders:
            folders.add(place)
    return folders
