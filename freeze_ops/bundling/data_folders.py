"""The pass that adds the rest of an installed package's data folder, once a run has read from it.

Which of those files an app reads depends on its user: on the page that a browser asks for, or on a language.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from ..binaries import read_needed
from ..installed import UNLISTED, origins_of
from ..integrations import Claim, Entry, Kind
from ..pack import digests
from ..private import is_private
from ..record import Usage
from ..reporter import Reporter
from .inventory import Inventory
from .locator import Locator

_MOST_BYTES = 200_000_000
_MOST_FILES = 20_000
_NOT_DATA = (".py", ".pyc", ".pyi", ".typed", ".so", ".pyd", ".dll", ".a", ".lib", *digests.SOURCE_AND_HEADER_SUFFIXES)


def add_rest_of_data_folders(inventory: Inventory, used: Usage, locator: Locator, reporter: Reporter) -> None:
    read = {}
    for place in (*used.read, *(name for name in used.environment if name.startswith("share/"))):
        entry = inventory.files.get(place)
        if entry is None or entry.path is None or not _is_data(entry.path.name) or entry.kind is not Kind.FILE:
            continue
        is_program = read_needed(entry.path) is not None
        if (place in used.environment or locator.is_installed(entry.path)) and not is_program:
            read[place] = entry.path

    # The files of each folder, or None where they are too many, and the file whose reading brought each.
    folders: dict[str, dict[str, Path] | None] = {}
    rest: dict[str, tuple[Path, Path]] = {}
    for place, path in read.items():
        for folder_place, folder in _data_folders_of(place, path):
            if folder_place not in folders:
                files = folders[folder_place] = _files_if_few(folder_place, folder, reporter)
                rest |= {name: (file, path) for name, file in (files or {}).items()}
            if folders[folder_place] is not None:
                break

    installed = installed_among(path for pair in rest.values() for path in pair)
    for place, (file, brought_by) in rest.items():
        # What an installer did not put among its files is the author's. But a package may fetch all its data itself.
        was_fetched = brought_by not in installed and locator.is_installed(brought_by)
        is_wanted = (file in installed or was_fetched) and place not in inventory.files
        if is_wanted and not is_private(place, file, is_installed=file in installed):
            inventory.add(Entry(Kind.FILE, place, "a traced run read from its data folder", file, Claim.LOOKED_AT))


def installed_among(files: Iterable[Path]) -> set[Path]:
    """Return the files that a distribution or a conda package lists as its own."""
    return {file for file, origin in origins_of(files).items() if origin != UNLISTED}


def files_under(folder: Path, *, is_deep: bool) -> Iterator[Path]:
    """Yield the files that are neither code nor dot files."""
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if is_deep and not name.startswith((".", "__pycache__"))]
        for name in filter(_is_data, names):
            path = Path(parent, name)
            if path.is_file() and not name.startswith("."):
                yield path


def _is_data(name: str) -> bool:
    return not name.endswith(_NOT_DATA) and ".so." not in name


def _data_folders_of(place: str, path: Path) -> list[tuple[str, Path]]:
    """Return the folders around a file that hold no package, outermost first. Failing those, return its own."""
    folders = []
    places = list(PurePosixPath(place).parents)[:-1]
    for folder_place, folder in zip(places, path.parents, strict=False):
        if _is_package(folder) or len(folder_place.parts) == 1:
            break
        folders.append((str(folder_place), folder))
    if not folders and places and _is_package(path.parent):
        return [(str(places[0]), path.parent)]
    return folders[::-1]


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").exists()


def _files_if_few(place: str, folder: Path, reporter: Reporter) -> dict[str, Path] | None:
    """Return a folder's data files by their places, or None if they pass a limit."""
    files = {}
    size = 0
    for file in files_under(folder, is_deep=not _is_package(folder)):
        files[f"{place}/{file.relative_to(folder).as_posix()}"] = file
        size += file.stat().st_size
        if size > _MOST_BYTES or len(files) > _MOST_FILES:
            reporter.note(
                f"{place} has over {_MOST_BYTES // 1_000_000} MB or {_MOST_FILES:,} files of data, so it is not "
                "bundled whole. Trace a run that reads each part that the app needs."
            )
            return None
    return files
