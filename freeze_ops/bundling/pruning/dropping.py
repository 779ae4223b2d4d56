"""The passes that take out what a level of `prune` drops, and put in a stub for a library that is only linked."""

from __future__ import annotations

import functools
import os
from collections import defaultdict
from pathlib import Path

from ...binaries import Symbol, open_binary, read_needed
from ...config import RUNS
from ...integrations import Claim, Kind
from ..inventory import Inventory, is_metadata
from . import stubs
from .choice import Choice
from .families import family_of, gpu_families, is_helper

# A smaller file stays with its package, whether or not a run used it.
LARGE = 2_000_000
UNUSED = "prune: it is large, and no run used it"
STUB = "another binary is linked to it and no run called it, so this is a stub"
_UNLINKED = "prune: nothing that stays is linked to it"


def drop_pruned_distributions(inventory: Inventory, choice: Choice | None) -> None:
    """Leave nothing of them but what a setting names, and libraries, which another's binary may be linked to."""
    if choice is None:
        return
    for entry in list(inventory.modules.values()):
        if entry.path is not None and choice.drops_module(entry.name, entry.path):
            del inventory.modules[entry.name]
    for entry in inventory.of(Kind.FILE, Kind.FOLDER, Kind.NAME_ONLY):
        if entry.path is not None and entry.claim <= Claim.USED and choice.drops(entry.path):
            del inventory.files[entry.name]


def drop_unused_files(inventory: Inventory, planned: Inventory, choice: Choice | None) -> None:
    """Go through all that the freezer has collected. `planned` says which of it a run or a setting needs."""
    if choice is not None and (choice.dropped or choice.level == RUNS):
        _Pass(inventory, planned, choice).run()


class _Pass:
    def __init__(self, inventory: Inventory, planned: Inventory, choice: Choice) -> None:
        self._inventory = inventory
        self._planned = planned
        self._choice = choice
        self._symbols_of = functools.cache(_symbols_of)
        files = [entry for entry in inventory.on_disk() if entry.kind is not Kind.LINK]
        self._paths = {entry.name: entry.path for entry in files if entry.path is not None}
        # The places of the libraries that each binary is linked to.
        self._links = _links_among(self._paths, inventory)
        self._linked = set().union(*self._links.values())
        self._unused = set(filter(self._is_unused, self._paths))
        # The binaries that stay as they are, and those that a stub stands for.
        self._real: set[str] = set()
        self._stubbed: set[str] = set()

    def run(self) -> None:
        for place in self._links:
            if place not in self._unused and not self._stays_only_if_linked(place):
                self._keep(place)
        for place in self._unused:
            if self._choice.libraries.was_idle(self._paths[place]):  # something may open it by its name
                self._provide(place, user=None)

        for place in self._stubbed - self._real:
            entry = self._inventory.files[place]
            self._inventory.files[place] = entry._replace(replacement=stubs.stub_of(self._paths[place]), reason=STUB)
        for place in sorted((self._unused | self._links.keys()) - self._real - self._stubbed):
            self._inventory.drop(place, UNUSED if place in self._unused else _UNLINKED)

    # What may go.

    def _is_unused(self, place: str) -> bool:
        """Return whether the runs show that the app can do without what an installed file holds."""
        choice, path = self._choice, self._paths[place]
        if choice.level != RUNS or not choice.libraries.are_calls_known or place.endswith(".py") or is_metadata(place):
            return False
        family = family_of(place) if place in self._links else None
        if family is None and path.stat().st_size < LARGE:
            return False
        if family in choice.families or choice.is_named(path) or choice.libraries.was_called(path):
            return False
        if not choice.contents.owners_of(path) or self._is_module(place):
            return False
        if not choice.libraries.has_gpu_run and self._is_for_gpu(place):
            return False
        if self._is_needed_by_plan(place):
            # torch opens each of NVIDIA's libraries to have it at hand. Any other may be opened for what it then does.
            return family is not None and self._inventory.files[place].kind is Kind.OPENED_LIBRARY
        return True

    def _stays_only_if_linked(self, place: str) -> bool:
        path = self._paths[place]
        if self._is_needed_by_plan(place):
            return False
        is_the_systems = not self._choice.contents.owners_of(path) and not self._choice.locator.is_authors(path)
        is_pythons = os.path.basename(place).startswith("libpython")
        if is_the_systems and family_of(place) in gpu_families():
            # PyInstaller takes the CUDA toolkit's libraries of this machine because torch's source names them.
            return place not in self._planned.files
        return self._choice.drops(path) or (is_the_systems and place in self._linked and not is_pythons)

    def _is_needed_by_plan(self, place: str) -> bool:
        return place in self._planned.files and self._planned.files[place].claim >= Claim.USED

    def _is_module(self, place: str) -> bool:
        start_function = "PyInit_" + os.path.basename(place).partition(".")[0]
        return place in self._links and start_function in self._symbols_of(self._paths[place])

    def _is_for_gpu(self, place: str) -> bool:
        if place.startswith("nvidia/"):
            return True
        if place not in self._links:
            return False
        with open_binary(self._paths[place]) as binary:
            return binary.has_section(".nv_fatbin") or any(name.startswith("libcuda") for name in binary.needed())

    # What the binaries that stay need.

    def _keep(self, place: str) -> None:
        if place in self._real:
            return
        self._real.add(place)
        path = self._paths[place]
        # No run has shown what a library that `keep` names goes on to call.
        is_unknown = self._choice.is_named(path) and not self._choice.libraries.was_called(path)
        for library in self._links.get(place, ()):
            if is_unknown:
                self._keep(library)
            else:
                self._provide(library, user=place)

    def _provide(self, place: str, user: str | None) -> None:
        if place in self._unused and place not in self._real and self._would_a_stub_do(place, user):
            self._stubbed.add(place)
        else:
            self._keep(place)

    def _would_a_stub_do(self, place: str, user: str | None) -> bool:
        path = self._paths[place]
        if stubs.stub_compiler() is None or place not in self._links or is_helper(place):
            return False
        if not stubs.can_be_written(path):
            return False
        offered = {name: symbol for name, symbol in self._symbols_of(path).items() if symbol.is_defined}
        asked = []
        for name, symbol in self._symbols_of(self._paths[user]).items() if user else ():
            if not symbol.is_defined and name in offered:
                asked.append(offered[name])
        if not all(symbol.is_entry for symbol in asked):
            return False
        return family_of(place) is not None or not self._may_act_unasked(place, is_asked=bool(asked) or not user)

    def _may_act_unasked(self, place: str, *, is_asked: bool) -> bool:
        """Return whether a library may do its work as it is loaded, as one does that registers operators with torch.

        Its code then runs with no call to a function that it offers.
        """
        with open_binary(self._paths[place]) as binary:
            has_start_up_code = binary.has_start_up_code()
        libraries = [self._paths[library] for library in self._links[place]]
        return has_start_up_code and (not is_asked or any(map(self._choice.libraries.was_called, libraries)))


def _links_among(paths: dict[str, Path], inventory: Inventory) -> dict[str, list[str]]:
    places_by_name = defaultdict(set)
    for place in inventory.files:
        places_by_name[os.path.basename(place)].add(inventory.target_of(place))
    links = {}
    for place, path in paths.items():
        needed = None if place.endswith(".py") else read_needed(path)
        if needed is not None:
            libraries = set().union(*(places_by_name[name] for name in needed))
            links[place] = sorted(libraries & paths.keys())
    return links


def _symbols_of(path: Path) -> dict[str, Symbol]:
    with open_binary(path) as binary:
        return {symbol.name: symbol for symbol in binary.symbols()}
