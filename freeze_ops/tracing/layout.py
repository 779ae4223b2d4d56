"""Where a traced run's code came from, and so what each path that it used is part of."""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from ..installed import environment_prefixes, import_root, own_folder, package_folders, site_folders
from ..record import is_module_name
from .journal import ENTRY_POINT, MODULE, PROBED, Entries


class Placed(NamedTuple):
    """A path inside a package."""

    # Where a bundle would have it.
    place: str
    # The folder that the place is relative to.
    root: Path
    is_installed: bool


class Layout:
    """Sorts a run's modules by where they were found."""

    def __init__(self, project: Path, script_folder: Path, entries: Entries) -> None:
        self.project = project
        self.script_folder = script_folder
        # The names to import in a bundle, and the top-level packages among them that are installed.
        self.modules: set[str] = set()
        self.installed_packages: set[str] = set()
        # Every module's file.
        self.module_files: set[Path] = set()
        # Modules that a freezer could not find by their names, so that their files must be in the bundle.
        self.loaded_by_path: set[Path] = set()
        # Zip files that modules were imported from, and modules in folders that a freeze could not find again.
        self.zip_files: set[Path] = set()
        self.strays: set[Path] = set()
        # The folders that the app's own code was imported from.
        self.own_roots = {self.script_folder}

        self._sites = site_folders()
        self._prefixes = environment_prefixes(project)
        # The name of each, by its folder.
        self._own_packages: dict[Path, str] = {}
        self._ours = own_folder()
        found = [
            (name, Path(os.path.abspath(location))) for name, location in sorted(entries[MODULE] | entries[PROBED])
        ]
        # Outer folders first, so that a package is known before any folder inside it that is on sys.path.
        for name, path in sorted(found, key=lambda module: len(module[1].parts) - module[0].count(".")):
            if is_module_name(name) and name.partition(".")[0] != "freeze_ops":
                self._add_module(name, path)
        for (name,) in entries[ENTRY_POINT]:
            if is_module_name(name):
                self.modules.add(_module_of_entry_point(name))

    def place_of(self, path: Path) -> Placed | None:
        """Return where a path is, if that is inside an installed package or one of the app's own."""
        if path.is_relative_to(self._ours):
            return None
        for folder in (path, *path.parents):
            if folder in self._own_packages:
                place = self._own_packages[folder] / path.relative_to(folder)
                return Placed(place.as_posix(), folder.parent, is_installed=False)
            if folder in self._sites and folder != path:
                return Placed(path.relative_to(folder).as_posix(), folder, is_installed=True)
        return None

    def place_beside_code(self, path: Path) -> str:
        """Return the place of a path outside packages, if it is under a folder of the app's own code, or ""."""
        if self.is_in_environment(path):
            return ""
        for folder in path.parents:
            if folder in self.own_roots:
                return path.relative_to(folder).as_posix()
        return ""

    def is_in_project(self, path: Path) -> bool:
        """Return whether a path is the project's, and not that of a venv inside it."""
        return path.is_relative_to(self.project) and not self.is_in_environment(path)

    def is_in_environment(self, path: Path) -> bool:
        """Return whether a path belongs to this Python or its packages."""
        for prefix in map(Path, (sys.prefix, sys.base_prefix)):
            if path.is_relative_to(prefix) and not self.project.is_relative_to(prefix):
                return True
        return any(map(path.is_relative_to, self._sites))

    def place_in_environment(self, path: Path) -> str:
        """Return a path relative to the prefix of the environment that it is in, or ""."""
        for prefix in self._prefixes:
            if prefix in path.parents:
                return path.relative_to(prefix).as_posix()
        return ""

    def search_path(self) -> list[str]:
        """Return the folders of the app's own code that a freezer may not know, relative to the project."""
        folders = filter(self._moves_with_project, self.own_roots)
        return sorted(Path(os.path.relpath(folder, self.project)).as_posix() for folder in folders)

    def _add_module(self, name: str, path: Path) -> None:
        package = name.partition(".")[0]
        placed = self.place_of(path)
        is_standard = package in sys.stdlib_module_names and placed is None and not self.is_in_project(path)
        if is_standard:
            if package not in ("site", "sitecustomize"):
                self.modules.add(name)
            return
        # A namespace package may be any folder that a probe such as find_spec("datasets") came across.
        # It counts only by the modules under it.
        if path.is_dir():
            if placed is not None and placed.is_installed and placed.place == name.replace(".", "/"):
                self.modules.add(name)
            return

        if not path.exists():
            self.zip_files.update(filter(Path.is_file, path.parents))
            return

        self.module_files.add(path)
        root = _root_of(name, path)
        if root is None and placed is None and package == name and path.parent in package_folders(package):
            self._own_packages[path.parent] = package  # an editable install gives its folder another name
            placed = self.place_of(path)
        if root is None and placed is not None and _is_place_of(name, placed.place):
            self.modules.add(name)
            return
        if root in self._sites:
            self.modules.add(name)
            self.installed_packages.add(package)
        elif root is None or (placed is not None and placed.root != root):  # under an alias, or vendored
            self.loaded_by_path.add(path)
        elif not self.is_in_environment(root) and self._can_be_found_again(package, root):
            self.modules.add(name)
            self.own_roots.add(root)
            if path.parent != root:
                self._own_packages[root / package] = package
        else:
            self.strays.add(path)

    def _can_be_found_again(self, package: str, root: Path) -> bool:
        """Return False for code in a temporary or cache folder, which the app makes or fetches as it runs."""
        if self._moves_with_project(root) or root == self.script_folder:
            return True
        return str(root) in map(os.path.abspath, sys.path) or root / package in package_folders(package)

    def _moves_with_project(self, folder: Path) -> bool:
        if folder.is_relative_to(self.project):
            return True
        parent = self.project.parent
        holds_anything = parent in (Path(tempfile.gettempdir()), Path.home(), Path(parent.anchor))
        is_hidden = folder.is_relative_to(parent) and any(p.startswith(".") for p in folder.relative_to(parent).parts)
        return folder.is_relative_to(parent) and not holds_anything and not is_hidden


def _module_of_entry_point(name: str) -> str:
    """Some entry points have a dot before their class, where there should be a colon."""
    parent = name.rpartition(".")[0]
    if parent and import_root(name) is None and import_root(parent) is not None:
        return parent
    return name


def _is_place_of(name: str, place: str) -> bool:
    return _root_of(name, Path(place)) == Path()


def _root_of(name: str, file: Path) -> Path | None:
    """Return the folder from which a module of this name would be found at this file, if any."""
    stem = file.with_name(file.name.partition(".")[0])
    if stem.name == "__init__":
        stem = stem.parent
    parts = tuple(name.split("."))
    if stem.parts[-len(parts) :] != parts:
        return None
    return stem.parents[len(parts) - 1]
