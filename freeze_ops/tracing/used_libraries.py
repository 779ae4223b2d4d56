"""The shared libraries that a run opened. Extension modules, and what a binary is linked to, a freezer finds itself."""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from ..binaries import read_needed
from ..pack import is_inside
from ..toolchain import shared_libraries
from .journal import COMPILED, EXPLAINED, MAPPED, OPENED_BINARY, STARTED, Entries
from .layout import Layout
from .used_files import RunFiles


class UsedLibraries(NamedTuple):
    # The places of those in packages and beside the app's code.
    places: set[str]
    # Any others, for used_machine.py to sort.
    outside: set[Path]


def used_libraries(layout: Layout, run: RunFiles, entries: Entries) -> UsedLibraries:
    loaded = {Path(path) for path, *_ in entries[MAPPED] | entries[OPENED_BINARY] if os.path.isfile(path)}
    near = {path for path in loaded if layout.place_of(path) or layout.place_beside_code(path)}
    programs = {Path(program or sys.executable) for program, *_ in (*entries[STARTED], [""])}
    linked_near = _linked_names({path for path in near if not is_jit_product(path)})
    linked = linked_near | _linked_names((loaded - near) | programs | set(filter(is_jit_product, near)))
    not_opened = {Path(path) for path, *_ in entries[COMPILED] | entries[EXPLAINED]} & loaded
    module_files = {path.resolve() for path in layout.module_files if path.suffix != ".py"}

    opened_by_python = {path for path, _ in entries[OPENED_BINARY]}

    used = UsedLibraries(set(), set())
    for path in loaded - not_opened:
        known_names = linked_near if path in near else linked
        if path.name in known_names or path.resolve() in module_files or shared_libraries.is_driver(path.name):
            continue
        names = _names_of(path)
        if not known_names.isdisjoint(name.name for name in names):
            continue
        if run.is_input(path) or run.is_output(path) or is_jit_product(path):
            continue
        if path in near and _place_of(path, layout):
            used.places.update(filter(None, (_place_of(name, layout) for name in names)))
        elif str(path) not in opened_by_python or not is_in_a_cache(path, layout):  # which warnings.py speaks of
            used.outside.add(path)
    return used


def places_of_libraries(layout: Layout, journals_entries: set[tuple[str, ...]]) -> set[str]:
    """Return where these libraries of the environment's are: in a package, or else under sys.prefix."""
    places = set()
    for (path,) in journals_entries:
        placed = layout.place_of(Path(path))
        places.add(placed.place if placed else layout.place_in_environment(Path(path)))
    return set(filter(is_inside, places))


def _place_of(library: Path, layout: Layout) -> str:
    placed = layout.place_of(library)
    place = placed.place if placed else layout.place_beside_code(library)
    is_private = not (placed and placed.is_installed) and "/." in f"/{place}"
    return place if is_inside(place) and not is_private else ""


def _linked_names(binaries: set[Path]) -> set[str]:
    """Return the libraries that these binaries name in their headers."""
    names: set[str] = set()
    for path in binaries:
        names.update(read_needed(path) or ())
    return names


def is_in_a_cache(path: Path, layout: Layout) -> bool:
    """Return whether a binary lies where a package would keep one that it has built."""
    if layout.place_of(path) or layout.is_in_environment(path) or layout.is_in_project(path):
        return False
    caches = [Path.home(), tempfile.gettempdir(), os.environ.get("XDG_CACHE_HOME")]
    return any(path.is_relative_to(str(folder)) for folder in caches if folder)


def is_jit_product(path: Path) -> bool:
    """Return whether a binary lies in a folder that torch's loader has built in."""
    return path.with_name("build.ninja").exists() and path.with_name(".ninja_log").exists()


def _names_of(library: Path) -> list[Path]:
    """Return a library and the links to it in its folder."""
    names = [library]
    for sibling in library.parent.glob(library.name.partition(".")[0] + ".*"):
        if sibling.is_symlink() and sibling.resolve() == library.resolve():
            names.append(sibling)
    return names
