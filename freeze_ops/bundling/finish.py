"""Completing a bundle's Inventory, once the freezer's own analysis has said what it found."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..files import write_if_changed
from ..integrations import Entry, Kind
from .inventory import Inventory
from .libraries import drop_driver, link_by_name, link_second_copies
from .listing import LISTING, listing_of
from .plan import Plan
from .prune import prune

# No freezer carries an empty folder, so one gets this file.
_FOLDER_MARKER = ".keep"


def finish_inventory(plan: Plan, found: Iterable[Entry]) -> Inventory:
    """Return all that the bundle is to hold. `found` is what the freezer has collected, the plan's part included."""
    inventory = _with_planned_reasons(plan.inventory, found)
    _add_what_no_freezer_is_given(inventory, plan)
    if plan.pack is not None:
        drop_driver(inventory)
        link_second_copies(inventory)
    link_by_name(inventory)
    if plan.settings.prune:
        prune(inventory)
    if plan.pack is not None:
        inventory.add(Entry(Kind.FILE, LISTING, "it says what the bundle holds", plan.work / LISTING))
        write_if_changed(plan.work / LISTING, listing_of(inventory, plan))
    return inventory


def _with_planned_reasons(planned: Inventory, found: Iterable[Entry]) -> Inventory:
    inventory = Inventory()
    inventory.left_out |= planned.left_out
    for entry in found:
        known = (planned.modules if entry.kind is Kind.MODULE else planned.files).get(entry.name)
        if known is None:
            inventory.add(entry._replace(reason=_reason_of_source(entry, planned) or entry.reason))
        elif entry.kind is Kind.LINK or known.kind in (Kind.NAME_ONLY, Kind.FOLDER):
            inventory.add(entry)
        else:
            inventory.add(known._replace(path=entry.path or known.path))
    return inventory


def _reason_of_source(entry: Entry, planned: Inventory) -> str:
    """Return why a .py file is there, if the plan asked for its module's text or its package's."""
    if entry.kind is not Kind.FILE or not entry.name.endswith(".py"):
        return ""
    name = entry.name.removesuffix(".py").replace("/", ".")
    while name and name not in planned.sources:
        name = name.rpartition(".")[0]
    return planned.sources[name].reason if name else ""


def _add_what_no_freezer_is_given(inventory: Inventory, plan: Plan) -> None:
    """A freezer would look up these binaries' libraries, and find the system's libgomp, which displaces torch's."""
    inventory.add_all(plan.inventory.of(Kind.PACK, Kind.LATE_LIBRARY))

    empty = plan.work / "empty"
    for entry in plan.inventory.of(Kind.NAME_ONLY):
        inventory.add(entry._replace(path=empty))
    folders = plan.inventory.of(Kind.FOLDER)
    filled: set[str] = set()
    for place in (*inventory.files, *(entry.name for entry in folders)):
        while (place := os.path.dirname(place)) and place not in filled:
            filled.add(place)
    for entry in folders:
        if entry.name not in filled:
            inventory.add(Entry(Kind.NAME_ONLY, f"{entry.name}/{_FOLDER_MARKER}", entry.reason, empty))
    if inventory.of(Kind.NAME_ONLY):
        write_if_changed(empty, b"")
