"""The shared libraries of packages and of the app that a run opened."""

from __future__ import annotations

import contextlib
import mmap
import re
from pathlib import Path

from ..binaries import read_elf
from ..pack import is_inside
from ..toolchain import shared_libraries
from .journal import COMPILED, MAPPED, OPENED_BINARY, Entries
from .layout import Layout
from .used_files import RunFiles

_LIBRARY_NAME = re.compile(r".*\.(so(\.\d+)*|dll|dylib|pyd)")
# A larger library is not searched for the names of others.
_MOST_SEARCHED_BYTES = 64 << 20


def used_libraries(layout: Layout, run: RunFiles, entries: Entries) -> set[str]:
    """Return their places. Extension modules, and the libraries that a binary is linked to, a freezer finds itself."""
    loaded = {Path(path) for path, *_ in entries[MAPPED] | entries[OPENED_BINARY]}
    loaded = {path for path in loaded if layout.place_of(path) or layout.place_beside_code(path)}
    compiled = {Path(path) for path, *_ in entries[COMPILED]}
    module_files = {path.resolve() for path in layout.module_files if path.suffix != ".py"}
    linked = _linked_names(loaded)
    places = set()
    for path in loaded | _opened_and_closed(layout, loaded):
        if not linked.isdisjoint(name.name for name in _names_of(path)):
            continue
        if not path.is_file() or path.resolve() in module_files or shared_libraries.is_driver(path.name):
            continue
        if run.is_input(path) or run.is_output(path) or path in compiled or is_jit_product(path):
            continue
        for name in _names_of(path):
            placed = layout.place_of(name)
            place = placed.place if placed else layout.place_beside_code(name)
            is_private = not (placed and placed.is_installed) and "/." in f"/{place}"
            if is_inside(place) and not is_private:
                places.add(place)
    return places


def _linked_names(loaded: set[Path]) -> set[str]:
    """Return the libraries that the bundle's own binaries name in their headers."""
    names: set[str] = set()
    for path in loaded:
        if path.is_file() and not is_jit_product(path):
            binary = read_elf(path)
            if binary is not None:
                names.update(binary.needed)
    return names


def is_jit_product(path: Path) -> bool:
    """Return whether a binary lies in a folder that torch's loader has built in."""
    return path.with_name("build.ninja").exists() and path.with_name(".ninja_log").exists()


def _names_of(library: Path) -> list[Path]:
    """Return a library and the links to it in its folder. The process's map gives only the file itself."""
    names = [library]
    for sibling in library.parent.glob(library.name.partition(".")[0] + ".*"):
        if sibling.is_symlink() and sibling.resolve() == library.resolve():
            names.append(sibling)
    return names


def _opened_and_closed(layout: Layout, loaded: set[Path]) -> set[Path]:
    """Return libraries that native code may have closed again before we looked.

    Those are the ones that a loaded binary names, and that lie in its folder or below it.
    """
    by_folder: dict[Path, list[Path]] = {}
    for path in loaded:
        placed = layout.place_of(path)
        if placed is not None and "/" in placed.place and path.is_file():
            by_folder.setdefault(path.parent, []).append(path)
    named = set()
    for folder, binaries in by_folder.items():
        unloaded = [path for path in folder.rglob("lib*") if _LIBRARY_NAME.fullmatch(path.name) and path not in loaded]
        for binary in binaries:
            if unloaded and binary.stat().st_size < _MOST_SEARCHED_BYTES:
                named |= _named_in(binary, unloaded)
    return named


def _named_in(binary: Path, libraries: list[Path]) -> set[Path]:
    with (
        contextlib.suppress(OSError, ValueError),
        open(binary, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return {library for library in libraries if content.find(library.name.encode() + b"\0") >= 0}
    return set()
