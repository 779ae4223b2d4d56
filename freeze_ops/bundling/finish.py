"""Completing a bundle's Inventory, once the freezer's own analysis has said what it found."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..files import write_if_changed
from ..integrations import Entry, Kind
from .as_installed import keep_hooked_modules_as_text, link_from_site_folder
from .built_here import drop_what_was_built_here
from .excluded import drop_metadata_of_excluded
from .inventory import Inventory
from .libraries import drop_driver, link_by_name, link_second_copies
from .listing import LISTING, listing_of
from .names import add_names
from .plan import Plan
from .portable import make_portable
from .pruning import drop_pruned_distributions, drop_unused_files, drop_what_no_app_runs


def finish_inventory(plan: Plan, found: Iterable[Entry]) -> Inventory:
    """Return all that the bundle is to hold. `found` is what the freezer has collected, the plan's part included."""
    inventory = _with_planned_reasons(plan.inventory, found)
    # A freezer would look up these binaries' libraries, and find the system's libgomp, which displaces torch's.
    inventory.add_all(plan.inventory.of(Kind.PACK, Kind.LATE_LIBRARY, Kind.LINK))
    inventory.add_all([entry for entry in plan.linked if os.path.basename(entry.name) not in inventory.files])
    keep_hooked_modules_as_text(inventory, plan.used)
    drop_pruned_distributions(inventory, plan.choice)
    if plan.pack is not None:
        drop_metadata_of_excluded(inventory, plan.excluded)
        drop_what_was_built_here(inventory, plan.pack.manifest)
        drop_driver(inventory)
        link_second_copies(inventory)
    link_by_name(inventory, plan.late_libraries)
    link_from_site_folder(inventory, list(plan.in_site_packages.values()))
    if plan.settings.prune:
        drop_what_no_app_runs(inventory, plan.choice)
    drop_unused_files(inventory, plan.inventory, plan.choice)
    inventory.drop_dead_links()
    add_names(inventory, plan)
    if plan.pack is not None:
        make_portable(inventory, plan.work)
        listing = f"{LISTING}{plan.suffix}.json"
        inventory.add(Entry(Kind.FILE, listing, "it says what the bundle holds", plan.work / listing))
        write_if_changed(plan.work / listing, listing_of(inventory, plan))
    return inventory


def _with_planned_reasons(planned: Inventory, found: Iterable[Entry]) -> Inventory:
    inventory = Inventory()
    inventory.left_out |= planned.left_out
    modules_left_out = planned.modules_left_out()
    for entry in found:
        known = (planned.modules if entry.kind is Kind.MODULE else planned.files).get(entry.name)
        if entry.kind is Kind.MODULE and entry.name in modules_left_out:
            continue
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
