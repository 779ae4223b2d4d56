"""Finding the app's own modules and packages, and what they import from outside themselves. Nothing is imported."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..config import Settings, declared_project_name
from ..installed import Owner, Owners, package_folders
from ..integrations import Module, libraries
from ..record import Usage
from .import_scan import imported_names, is_under, module_at
from .included import declare_inputs_and_outputs
from .locator import Locator
from .own_packages import PackageFile, files_of_package

_LIBRARIES = (Owner.DISTRIBUTION, Owner.STANDARD_LIBRARY, Owner.FREEZE_OPS)


class OwnCode:
    def __init__(
        self,
        settings: Settings,
        scripts: Sequence[Path],
        used: Usage,
        found: Iterable[str] = (),
        excluded: Sequence[str] = (),
        *,
        is_whole: bool = False,
    ) -> None:
        """`found` are the modules that a freezer has found. With `is_whole`, each package that is used ships whole."""
        self.used = used
        self.excluded = excluded
        self.locator = Locator(settings.root, scripts, used)
        self.owners = Owners(settings.root, declared_project_name(settings.folder))
        # The file of each of the app's modules that ships, and the names of those that something imports.
        self.modules: dict[str, Path] = {}
        self.imported: set[str] = set()
        # The file of each other module that those import.
        self.foreign_imports: dict[str, Path] = {}
        # The folders that its modules are imported from, and all that lies in its packages, by place.
        self.roots = {script.parent for script in scripts}
        self.package_files: dict[str, PackageFile] = {}
        self._settings = settings
        self._is_whole = is_whole
        self._packages: set[Path] = set()
        self._unread = [Module("", script) for script in scripts]

        for library in libraries():  # one that is installed in place is still not the app's
            for folder in package_folders(library.name):
                if not self.owners.of(folder).is_installed:
                    self.owners.add_package(library.name, folder, Owner.DISTRIBUTION)
        for root in self.roots:
            self.owners.add_code_root(root)
        declare_inputs_and_outputs(self.owners, settings)
        for name in (*found, *used.found_modules):
            self._follow(name)
        while self._unread and is_whole:  # or else the freezer has followed them all
            for name in imported_names(self._unread.pop()):
                library_file = self._follow(name)
                if library_file is not None:
                    self.foreign_imports[name] = library_file

    def _follow(self, name: str) -> Path | None:
        """Go on to a module that something imports, if it is the app's. Return the file of any other."""
        if name in self.imported or name in self.foreign_imports or is_under(name, self.excluded):
            return None
        file = self.locator.module(name)
        if file is None or file.is_dir():
            return None
        if self.owners.of(file).owner in _LIBRARIES:
            return file
        self.imported.add(name)
        self.owners.add_code([file])
        self._add_module(name, file)
        self._add_its_package(name, file)
        return None

    def _add_module(self, name: str, file: Path) -> None:
        if name not in self.modules:
            self.modules[name] = file
            self._unread.append(Module(name, file))

    def _add_its_package(self, name: str, file: Path) -> None:
        package = name.partition(".")[0]
        depth = name.count(".") + file.name.startswith("__init__.")
        folder = file.parents[depth - 1] if depth else None
        is_installed = self.owners.of(file).is_in_package and self.owners.of(file).is_installed
        if not is_installed and package not in sys.stdlib_module_names and (folder is None or folder.name == package):
            self.roots.add(file.parents[depth])  # an editable install may give a package's folder another name
            self.owners.add_code_root(file.parents[depth])
        if folder is None or folder in self._packages:
            return
        self._packages.add(folder)
        if not is_installed:
            self.owners.add_package(package, folder)
        self._declare_written_in(package, folder)
        for each in files_of_package(package, folder, self._settings, self.owners) if self._is_whole else ():
            self.package_files.setdefault(each.place, each)
            module = module_at(each.place)
            if module and not each.why_left and not is_under(module, self.excluded):
                self._add_module(module, each.path)

    def _declare_written_in(self, package: str, folder: Path) -> None:
        places = [place for place in self.used.written if place.startswith(f"{package}/")]
        self.owners.declare(
            Owner.OUTPUT, [Path(os.path.normpath(folder / place.partition("/")[2])) for place in places]
        )
