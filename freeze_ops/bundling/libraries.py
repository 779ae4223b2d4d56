"""The passes that see to it that the right copy of each shared library is the one that loads."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from pathlib import Path

from ..integrations import Entry, Kind, integration_classes
from ..toolchain import shared_libraries, this_platform
from .inventory import Inventory, matches_any

_LIBRARIES = (Kind.LIBRARY, Kind.SYSTEM_LIBRARY, Kind.OPENED_LIBRARY)


def drop_driver(inventory: Inventory) -> None:
    """Another package's binary, or a ctypes call that the freezer saw, can bring the NVIDIA driver in."""
    for place in list(inventory.files):
        if shared_libraries.is_driver(os.path.basename(place)):
            inventory.drop(place, "the NVIDIA driver must be the machine's own")


def link_second_copies(inventory: Inventory) -> None:
    """Turn each library at the top of a bundle that would be loaded instead of a package's own into a link to that."""
    if not this_platform().has_symlinks:
        return
    places = [entry.name for entry in inventory.of(*_LIBRARIES)]
    packaged = {}
    for integration in integration_classes():
        for place in places:
            if matches_any(place, integration.own_libraries):
                packaged[os.path.basename(place)] = place
    for place in places:
        # libgomp.so.1.0.0 calls itself libgomp.so.1, and once loaded would answer for torch's too.
        soname = re.sub(r"(\.so\.\d+)(\.\d+)+$", r"\1", place)
        if soname in packaged:
            inventory.add(Entry(Kind.LINK, place, "a second copy would displace this one", Path(packaged[soname])))


def link_by_name(inventory: Inventory, late_libraries: Collection[str]) -> None:
    """Put a link at the top of a bundle to each library that is opened as the app runs, so that dlopen finds it."""
    if not this_platform().has_symlinks:
        return
    for entry in list(inventory.files.values()):
        if entry.kind is not Kind.OPENED_LIBRARY and entry.name not in late_libraries:
            continue
        name = os.path.basename(entry.name)
        is_barred = any(matches_any(entry.name, each.unlinked_libraries) for each in integration_classes())
        if name not in inventory.files and not is_barred:
            inventory.add(Entry(Kind.LINK, name, "a library may be opened by its name alone", Path(entry.name)))
