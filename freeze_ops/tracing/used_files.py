"""Sorting the paths that a run used into those that a bundle needs, and those that it must not get unasked."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from pathlib import Path

from .. import private
from ..installed import own_folder
from ..pack import digests, is_inside
from ..record import AND_BELOW, FROM_WORKING_FOLDER
from .journal import LISTED, MADE, MANY, READ, SEARCHED, TESTED, WROTE, Entries
from .layout import Layout, Placed

# More files than this under one folder of the project are named by that folder.
_MOST_NAMED = 10
_METADATA = (".dist-info", ".egg-info", ".egg-link", ".pth")


class RunFiles:
    """Tells a run's inputs and outputs, which are never bundled, from the app's own files."""

    def __init__(
        self, entries: Entries, layout: Layout, inputs: Iterable[Path], written: Iterable[Path], started_ns: int
    ) -> None:
        """`written` is what a shelter saw the run write. A run in place is judged by its files' dates."""
        self._layout = layout
        self._inputs = set(inputs)
        self.written = {Path(path) for (path,) in entries[WROTE]}.union(written)
        self._started_ns = started_ns

    def is_input(self, path: Path) -> bool:
        """Return whether a path lies in an input. The app's code and its environment may lie there, and are not one."""
        if self._inputs.isdisjoint((path, *path.parents)):
            return False
        is_code = path in self._layout.module_files or (path.suffix == ".py" and path.parent in self._layout.own_roots)
        return not is_code and not self._layout.is_in_environment(path)

    def was_written(self, path: Path) -> bool:
        """Return whether the run is known to have written a file or made a folder, even one that is gone again."""
        return path in self.written

    def is_output(self, path: Path) -> bool:
        """Return whether the run wrote a file, from Python or not."""
        if not os.path.isfile(path):
            return False
        return path in self.written or self._started_ns <= path.stat().st_mtime_ns <= time.time_ns()

    def is_output_folder(self, path: Path) -> bool:
        """Return whether the run made a folder, or made sure that it exists. It may hold earlier runs' outputs."""
        return path in self.written and path.is_dir()


class UsedFiles:
    """The fields of a Usage that are about files."""

    def __init__(self, layout: Layout, run: RunFiles, entries: Entries) -> None:
        self.read: set[str] = set()
        self.tested: set[str] = set()
        self.listed: set[str] = set()
        self.searched: set[str] = set()
        self.written: set[str] = set()
        self.not_bundled: set[str] = set()
        # What was read outside packages and the project, for used_machine.py to sort.
        self.outside: set[Path] = set()
        self._layout = layout
        self._run = run
        self._listed_folders: dict[str, Path] = {}
        self._installed: set[str] = set()

        for path in layout.loaded_by_path | layout.strays:
            self._add_read(path, "")
        for file, relative in entries[READ]:
            self._add_read(Path(file), relative)
        for (file,) in entries[TESTED]:
            self._add_tested(Path(file))
        for (folder,) in entries[LISTED]:
            self._add_listed(Path(folder))
        searched = {Path(folder) for (folder,) in entries[SEARCHED]}
        for path in searched:
            # pkgutil looks into every subfolder, to see whether it is a package.
            self._add_searched(path, has_modules=path.parent not in searched or (path / "__init__.py").exists())
        self._add_written(entries)
        self.zip_files = set(filter(None, map(self._place_of_zip_file, layout.zip_files)))
        self._shorten_listings()
        for folder, kind, is_relative in sorted(entries[MANY]):
            self._add_many(Path(folder), kind, bool(is_relative))
        self._drop_what_listings_cover()
        self.not_bundled = _by_folder_where_many(self.not_bundled)

    def _add_read(self, path: Path, relative: str) -> None:
        if not os.path.isfile(path) or self._run.is_input(path) or self._run.is_output(path):
            return
        placed = self._bundleable(path) or self._hidden_data(path)
        if placed is not None:
            self.read.add(placed.place)
        elif self._is_own_source(path):
            self.read.add(self._layout.place_beside_code(path))
        elif not self._layout.is_in_project(path):
            self.outside.update([] if _is_pythons(path) else [path])
        elif self._is_in_output_folder_of_project(path):
            return
        if self._layout.is_in_project(path) and (relative or not (placed or self._is_own_source(path))):
            self._name(path, is_relative=bool(relative))

    def _add_tested(self, path: Path) -> None:
        if not os.path.exists(path) or self._run.is_input(path) or self._run.is_output(path):
            return
        placed = self._bundleable(path)
        if placed is not None and not self._is_in_output_folder(path, placed.root):
            self.tested.add(placed.place)

    def _add_listed(self, folder: Path) -> None:
        if not os.path.isdir(folder):
            return
        placed = self._bundleable(folder)
        if placed is None:
            if not self._layout.place_beside_code(folder / "_"):
                return
            # Outside packages, the bundle shows only the modules that the run went on to import.
            for path in self._layout.module_files:
                if path.parent == folder and self._layout.place_beside_code(path):
                    self.tested.add(self._layout.place_beside_code(path))
            return
        if self._is_in_output_folder(folder, placed.root):
            return
        children = list(folder.iterdir())
        if self._run.is_input(folder):  # of which only the modules are the app's
            self.searched.update([placed.place] if (folder / "__init__.py").exists() else [])
        elif any(self._run.is_input(child) or self._run.is_output(child) for child in children):
            # A freeze lists the folder afresh, and could not tell which those are.
            for child in (folder, *children):
                self._add_tested(child)
        else:
            self._listed_folders[placed.place] = folder

    def _add_searched(self, folder: Path, *, has_modules: bool) -> None:
        placed = self._bundleable(folder)
        if placed is None or placed.is_installed:
            self._add_listed(folder)
        elif has_modules and folder.is_dir():
            self.searched.add(placed.place)

    def _add_written(self, entries: Entries) -> None:
        """Note what the run wrote in packages, so that it stays an output for a run that only reads it."""
        made = {Path(folder) for (folder,) in entries[MADE]}
        folders = set()
        for folder in made:
            placed = self._bundleable(folder)
            if placed is not None and "/" in placed.place and not (folder / "__init__.py").exists():
                folders.add(f"{placed.place}/")
        for path in self._run.written - made:
            placed = self._bundleable(path)
            # The bundle needs a header that the app rewrites before it loads an op.
            if placed is not None and not path.name.endswith(digests.SOURCE_AND_HEADER_SUFFIXES):
                self.written.add(placed.place)
            elif self._layout.place_of(path) is None and "/" in self._layout.place_in_environment(path):
                self.written.add(self._layout.place_in_environment(path))
        self.written |= folders
        self.written = {place for place in self.written if not place.rstrip("/").startswith(tuple(folders))}

    def _add_many(self, folder: Path, kind: str, is_relative: bool) -> None:
        """Take in a folder under which the run used too many paths for each to be noted."""
        placed = self._bundleable(folder)
        if kind in (WROTE, MADE) or self._run.is_input(folder):
            return
        if placed is None:
            if kind == READ and self._layout.is_in_project(folder) and self._is_named_under(folder):
                self._name(folder, is_relative=is_relative, suffix="/")
            return
        if self._is_in_output_folder(folder, placed.root):
            return
        if kind == READ:
            self.read = {place for place in self.read if not place.startswith(f"{placed.place}/")}
        if kind != READ or placed.is_installed:
            self.listed = {place for place in self.listed if not f"{place}/".startswith(f"{placed.place}/")}
            self.listed.add(placed.place + AND_BELOW)
        elif self._layout.is_in_project(folder):  # which of them were read is not known, and none ships on a guess
            self._name(folder, is_relative=is_relative, suffix="/")

    def _place_of_zip_file(self, path: Path) -> str:
        placed = self._layout.place_of(path)
        place = placed.place if placed else self._layout.place_beside_code(path)
        if not place:
            self.outside.add(path)
        return place if is_inside(place) and not self._run.is_output(path) else ""

    def _bundleable(self, path: Path) -> Placed | None:
        """Return where a path in a package goes in a bundle, unless it may not go there by default."""
        placed = self._layout.place_of(path)
        if placed is None or not is_inside(placed.place):
            return None
        parts = placed.place.split("/")
        if parts[0].endswith(_METADATA) or "__pycache__" in parts or any(part.startswith(".") for part in parts):
            return None
        if placed.is_installed:
            self._installed.add(parts[0])
        elif not self._stays_in_project(path, placed.root):
            return None
        return placed

    def _hidden_data(self, path: Path) -> Placed | None:
        """Return the place of an installed package's dot file, which unlike the author's is no secret by that alone."""
        placed = self._layout.place_of(path)
        if placed is None or not placed.is_installed or not is_inside(placed.place) or _is_pythons(path):
            return None
        return None if private.looks_like_a_credential(placed.place, path) else placed

    def _stays_in_project(self, path: Path, root: Path) -> bool:
        """Return False for a link that leads elsewhere, as to the home folder."""
        real = path.resolve()
        return real.is_relative_to(root.resolve()) or real.is_relative_to(self._layout.project)

    def _is_own_source(self, path: Path) -> bool:
        """Return whether a path is a module beside the script, which was run by its path or read with inspect."""
        place = self._layout.place_beside_code(path)
        return path.suffix == ".py" and is_inside(place) and "/." not in f"/{place}"

    def _is_in_output_folder(self, path: Path, root: Path) -> bool:
        inside_package = [folder for folder in (path, *path.parents) if root in folder.parent.parents]
        return any(map(self._run.is_output_folder, inside_package))

    def _is_in_output_folder_of_project(self, path: Path) -> bool:
        project = self._layout.project
        return any(self._run.is_output_folder(folder) for folder in path.parents if project in folder.parents)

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

    def _drop_what_listings_cover(self) -> None:
        """Listing a folder brings its files, though of the app's own only the names."""
        trees = tuple(place.removesuffix("**") for place in self.listed if place.endswith(AND_BELOW))
        self.tested -= self.read | self._listed_folders.keys()
        self.tested = {place for place in self.tested if os.path.dirname(place) not in self._listed_folders}
        self.tested = {place for place in self.tested if not place.startswith(trees)}
        # One is kept for each folder, since a file that was read brings the rest of a package's data.
        with_one_kept = set()
        for place in sorted(self.read):
            folder = os.path.dirname(place)
            if folder in with_one_kept:
                self.read.remove(place)
            elif folder in self._listed_folders and place.partition("/")[0] in self._installed:
                with_one_kept.add(folder)

    def _is_listed_throughout(self, place: str) -> bool:
        if place not in self._listed_folders:
            return False
        for child in self._listed_folders[place].iterdir():
            is_subfolder = child.is_dir() and child.name != "__pycache__" and not child.name.startswith(".")
            if is_subfolder and not self._is_listed_throughout(f"{place}/{child.name}"):
                return False
        return True


def _is_pythons(path: Path) -> bool:
    """Return whether a file is bytecode, a distribution's metadata or ours, all of which are dealt with elsewhere."""
    is_metadata = any(part.endswith(_METADATA) or part == "__pycache__" for part in path.parts)
    return is_metadata or path.is_relative_to(own_folder())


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
