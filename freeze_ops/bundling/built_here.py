"""The pass that keeps out what a package has built for this machine. Its op is in the pack."""

from __future__ import annotations

from ..integrations import Kind
from ..pack import Manifest
from ..toolchain import shared_libraries
from .data_folders import installed_among
from .inventory import Inventory


def drop_what_was_built_here(inventory: Inventory, manifest: Manifest) -> None:
    """A freezer finds a module that was built in place by its import, and a run may have listed its folder."""
    places = tuple(f"{place}/" for replay in manifest.replays for place in replay.build_places)
    built = {}
    for place, path in inventory.paths_of(Kind.FILE, Kind.LIBRARY, Kind.OPENED_LIBRARY).items() if places else ():
        if f"{place}/".startswith(places) and (shared_libraries.is_library(place) or place.endswith(".o")):
            built[place] = path
    installed = installed_among(built.values())
    stems = tuple(f"{op.name}." for op in manifest.ops if op.signature and op.signature.build)
    for place, path in built.items():
        if path not in installed and (path.name.startswith(stems) or place.endswith(".o")):
            inventory.drop(place, "a package built it for the build machine")
