"""Sorting the paths that a run used into those that a bundle needs, and those that it must not get unasked."""

from __future__ import annotations

import os
from pathlib import Path

from .. import private
from ..installed import Owner, Ownership
from ..pack import digests, is_inside
from ..record import AND_BELOW, FROM_WORKING_FOLDER
from .events import Events, Listed, Made, Read, Searched, Tested, TooMany, Wrote
from .layout import Layout

# More files than this under one folder of the project are named by that folder.
_MOST_NAMED = 10
_METADATA = (".dist-info", ".egg-info", ".egg-link", ".pth")


class UsedFiles:
    """The fields of a Usage that are about files."""

    def __init__(self, layout: Layout, events: Events) -> None:
        self.read: set[str] = set()
        self.tested: set[str] = set()
        self.listed: set[str] = set()
        self.searched: set[str] = set()
        self.written: set[str] = set()
        self.not_bundled: set[str] = set()
        # What was read outside packages and the project, for used_machine.py to sort.
        self.outside: set[Path] = set()
        self._layout = layout
        self._owners = layout.owners
        self._listed_folders: dict[str, Path] = {}

        for path in layout.loaded_by_path | layout.strays:
            self._add_read(path, is_relative=False)
        for read in events[Read]:
            self._add_read(Path(read.path), is_relative=read.is_relative)
        for path in events.paths(Tested):
            self._add_tested(path)
        for path in events.paths(Listed):
            self._add_listed(path)
        searched = events.paths(Searched)
        for path in searched:
            # pkgutil looks into every subfolder, to see whether it is a package.
            self._add_searched(path, has_modules=path.parent not in searched or (path / "__init__.py").exists())
        self._add_written(events.paths(Made))
        self.zip_files = set(filter(None, map(self._place_of_zip_file, layout.zip_files)))
        self._shorten_listings()
        for too_many in sorted(events[TooMany], key=repr):
            self._add_many(too_many)
        self._drop_tests_that_listings_cover()
        self.not_bundled = _by_folder_where_many(self.not_bundled)

    def _add_read(self, path: Path, *, is_relative: bool) -> None:
        ownership = self._owners.of(path)
        if not os.path.isfile(path) or ownership.owner in (Owner.INPUT, Owner.OUTPUT, Owner.FREEZE_OPS):
            return
        ships = self._may_ship(path) or _is_hidden_data(path, ownership) or _is_own_source(path, ownership)
        if ships:
            self.read.add(ownership.place)
        elif not ownership.is_in_project:
            self.outside.update([] if _is_pythons(path) else [path])
        elif self._is_in_output_folder_of_project(path):
            return
        if ownership.is_in_project and (is_relative or not ships):
            self._name(path, is_relative=is_relative)

    def _add_tested(self, path: Path) -> None:
        ownership = self._owners.of(path)
        if not os.path.exists(path) or ownership.owner in (Owner.INPUT, Owner.OUTPUT):
            return
        if self._may_ship(path) and not self._is_in_output_folder(path):
            self.tested.add(ownership.place)

    def _add_listed(self, folder: Path) -> None:
        ownership = self._owners.of(folder)
        if not os.path.isdir(folder) or not self._may_ship(folder) or self._is_in_output_folder(folder):
            return
        if ownership.owner is not Owner.INPUT:
            self._listed_folders[ownership.place] = folder

    def _add_searched(self, folder: Path, *, has_modules: bool) -> None:
        if has_modules and folder.is_dir() and self._may_ship(folder):
            self.searched.add(self._owners.of(folder).place)

    def _add_written(self, made: set[Path]) -> None:
        """Note what the run wrote in packages, so that it stays an output for a run that only reads it."""
        folders = set()
        for folder in filter(self._may_ship, made):
            place = self._owners.of(folder).place
            if "/" in place and not (folder / "__init__.py").exists():
                folders.add(f"{place}/")
        for path in self._layout.written - made:
            ownership = self._owners.of(path)
            # The bundle needs a header that the app rewrites before it loads an op.
            is_data = self._may_ship(path) and not path.name.endswith(digests.SOURCE_AND_HEADER_SUFFIXES)
            is_in_prefix = ownership.is_installed and not ownership.is_in_package and "/" in ownership.place
            if is_data or (is_in_prefix and not _is_pythons(path)):
                self.written.add(ownership.place)
        self.written |= folders
        self.written = {place for place in self.written if not place.rstrip("/").startswith(tuple(folders))}

    def _add_many(self, too_many: TooMany) -> None:
        """Take in a folder under which the run used too many paths for each to be noted."""
        folder, last = Path(too_many.path), too_many.last
        ownership = self._owners.of(folder)
        if isinstance(last, Wrote | Made) or ownership.owner is Owner.INPUT:
            return
        if not self._may_ship(folder):
            if isinstance(last, Read) and ownership.is_in_project and self._is_named_under(folder):
                self._name(folder, is_relative=last.is_relative, suffix="/")
        elif not self._is_in_output_folder(folder):
            if isinstance(last, Read):
                self.read = {place for place in self.read if not place.startswith(f"{ownership.place}/")}
            if isinstance(last, Read) and ownership.is_in_project:  # none that git does not track ships on a guess
                self._name(folder, is_relative=last.is_relative, suffix="/")
            self.listed = {place for place in self.listed if not f"{place}/".startswith(f"{ownership.place}/")}
            self.listed.add(ownership.place + AND_BELOW)

    def _place_of_zip_file(self, path: Path) -> str:
        place = self._layout.place_among_code(path)
        if not place:
            self.outside.add(path)
        return place if is_inside(place) and self._owners.of(path).owner is not Owner.OUTPUT else ""

    def _may_ship(self, path: Path) -> bool:
        """Return whether a path is in a package, and may go into a bundle by default."""
        ownership = self._owners.of(path)
        if not ownership.is_in_package or not is_inside(ownership.place):
            return False
        parts = ownership.place.split("/")
        if parts[0].endswith(_METADATA) or "__pycache__" in parts or any(part.startswith(".") for part in parts):
            return False
        if ownership.is_installed:
            return True
        real = path.resolve()  # a link may lead elsewhere, as to the home folder
        return real.is_relative_to(ownership.root.resolve()) or real.is_relative_to(self._layout.project)

    def _is_in_output_folder(self, path: Path) -> bool:
        root = self._owners.of(path).root
        inside_package = [folder for folder in (path, *path.parents) if root in folder.parent.parents]
        return any(map(self._layout.has_made, inside_package))

    def _is_in_output_folder_of_project(self, path: Path) -> bool:
        project = self._layout.project
        return any(self._layout.has_made(folder) for folder in path.parents if project in folder.parents)

    def _name(self, path: Path, *, is_relative: bool, suffix: str = "") -> None:
        name = path.relative_to(self._layout.project).as_posix() + suffix
        self.not_bundled.add(FROM_WORKING_FOLDER + name if is_relative else name)

    def _is_named_under(self, folder: Path) -> bool:
        prefix = folder.relative_to(self._layout.project).as_posix() + "/"
        return any(name.removeprefix(FROM_WORKING_FOLDER).startswith(prefix) for name in self.not_bundled)

    # Keeping the record short.

    def _shorten_listings(self) -> None:
        whole = set(filter(self._is_listed_throughout, self._listed_folders))
        with_subfolders = set(map(os.path.dirname, whole))
        for place in self._listed_folders:
            if os.path.dirname(place) not in whole:
                self.listed.add(place + AND_BELOW if place in whole and place in with_subfolders else place)

    def _drop_tests_that_listings_cover(self) -> None:
        """Whoever lists a folder often tests each name in it."""
        trees = tuple(place.removesuffix("**") for place in self.listed if place.endswith(AND_BELOW))
        self.tested -= self.read | self._listed_folders.keys()
        self.tested = {place for place in self.tested if os.path.dirname(place) not in self._listed_folders}
        self.tested = {place for place in self.tested if not place.startswith(trees)}

    def _is_listed_throughout(self, place: str) -> bool:
        if place not in self._listed_folders:
            return False
        for child in self._listed_folders[place].iterdir():
            is_subfolder = child.is_dir() and child.name != "__pycache__" and not child.name.startswith(".")
            if is_subfolder and not self._is_listed_throughout(f"{place}/{child.name}"):
                return False
        return True


def _is_hidden_data(path: Path, ownership: Ownership) -> bool:
    """Return whether a file is an installed package's dot file, which unlike the author's is no secret by that."""
    if ownership.owner is not Owner.DISTRIBUTION or not is_inside(ownership.place) or _is_pythons(path):
        return False
    return not private.looks_like_a_credential(ownership.place, path)


def _is_own_source(path: Path, ownership: Ownership) -> bool:
    """Return whether a path is a module beside the script, which was run by its path or read with inspect."""
    is_beside_code = ownership.owner is Owner.APP and not ownership.is_in_package and is_inside(ownership.place)
    return is_beside_code and path.suffix == ".py" and not private.is_dot_file(ownership.place)


def _is_pythons(path: Path) -> bool:
    """Return whether a file is bytecode or a distribution's metadata, both of which are dealt with elsewhere."""
    return any(part.endswith(_METADATA) or part == "__pycache__" for part in path.parts)


def _by_folder_where_many(names: set[str]) -> set[str]:
    groups: dict[str, set[str]] = {}
    for name in names:
        start = FROM_WORKING_FOLDER if name.startswith(FROM_WORKING_FOLDER) else ""
        first, slash, _ = name.removeprefix(start).partition("/")
        groups.setdefault(start + first + slash, set()).add(name)
    shortened: set[str] = set()
    for folder, members in groups.items():
        if len(members) > _MOST_NAMED or folder in members:
            shortened.add(folder)
        else:
            shortened |= members
    return shortened
