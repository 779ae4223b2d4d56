"""The passes that leave nothing of an excluded package behind. Its files or metadata would make it look installed."""

from __future__ import annotations

from collections.abc import Sequence

from ..installed import distributions_of, metadata_files
from ..integrations import Claim, Kind
from .inventory import Inventory

_REASON = "the freezer was told to exclude its package"


def is_under(module: str, packages: Sequence[str]) -> bool:
    return f"{module}.".startswith(tuple(f"{package}." for package in packages))


def drop_excluded_packages(inventory: Inventory, excluded: Sequence[str]) -> None:
    """Drop what we would add of them, other than what a setting names or an op is linked to."""
    folders = tuple(name.replace(".", "/") + "/" for name in excluded)
    for entry in inventory.of(Kind.FILE, Kind.FOLDER, Kind.NAME_ONLY, Kind.OPENED_LIBRARY, Kind.LATE_LIBRARY):
        is_in_one = f"{entry.name.removesuffix('.py')}/".startswith(folders)
        if is_in_one and entry.claim <= Claim.USED:
            inventory.drop(entry.name, _REASON)
    for entries in (inventory.modules, inventory.sources):
        for name in [name for name in entries if is_under(name, excluded)]:
            del entries[name]


def drop_metadata_of_excluded(inventory: Inventory, excluded: Sequence[str]) -> None:
    """Drop the metadata of each distribution that the bundle has no package of, whichever hook or run asked for it."""
    present = {name.partition(".")[0] for name in inventory.modules}
    # A package may be excluded so that it can be copied in whole.
    present.update(place.partition("/")[0] for place in inventory.files if place.endswith("/__init__.py"))
    absent = {name for name in excluded if name.isidentifier()} - present
    distributions = distributions_of(absent)
    for distribution in distributions - distributions_of(present) if distributions else ():
        for place in metadata_files(distribution).keys() & inventory.files.keys():
            inventory.drop(place, _REASON)
