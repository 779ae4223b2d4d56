"""Finding on this machine the modules and files that a record names."""

from __future__ import annotations

import importlib.machinery
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from ..installed import environment_prefixes, package_folders, site_folders
from ..integrations import libraries
from ..record import Usage

_MODULE_SUFFIXES = (".py", *importlib.machinery.EXTENSION_SUFFIXES, ".pyc")
_SYSTEMS_BINARIES = ("/usr/lib", "/lib", "/usr/bin/", "/bin/", "/usr/local/lib", "/usr/local/bin/", "/usr/local/cuda")
# The older ways to make a namespace package: pkgutil's, and that of pkg_resources.
_EXTENDS_ITS_PATH = re.compile(rb"\b(extend_path|declare_namespace)\(")


class Locator:
    def __init__(self, root: Path, scripts: Sequence[Path], used: Usage) -> None:
        self._own_roots = [script.parent for script in scripts]
        for folder in used.search_path:
            self._own_roots.append(Path(os.path.normpath(root / folder)))
        self._installed = site_folders()
        for library in libraries():  # which may be installed in place
            self._installed += package_folders(library.name)
        self._root = root
        self._prefixes = environment_prefixes(root)
        self._roots_by_package: dict[str, list[Path]] = {}
        self._renamed: dict[str, list[Path]] = {}

    def module(self, name: str) -> Path | None:
        """Return a module's file, or the folder of a namespace package."""
        stems = self._candidates(name.replace(".", "/"))
        for stem in stems:
            for suffix in _MODULE_SUFFIXES:
                for file in (f"{stem}{os.sep}__init__{suffix}", f"{stem}{suffix}"):
                    if os.path.isfile(file):
                        return Path(file)
        return next(filter(Path.is_dir, stems), None)

    def paths(self, place: str) -> list[Path]:
        """Return what is at a place. A namespace package's folder can be in several."""
        return list(filter(os.path.exists, self._candidates(place)))

    def is_installed(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._installed))

    def is_authors(self, path: Path) -> bool:
        """Return False for a file of an installed package, of the environment or of the system."""
        if self.is_installed(path) or any(map(path.is_relative_to, self._prefixes)):
            return False
        is_own = any(map(path.is_relative_to, (self._root, *self._own_roots)))
        return is_own or not str(path).startswith(_SYSTEMS_BINARIES)

    def _candidates(self, place: str) -> list[Path]:
        """Return where a place may be, in the order that Python would look."""
        package, _, rest = place.partition("/")
        folders = [root / place for root in self._roots_for(package)]
        if package not in self._renamed:  # an editable install may give a package's folder another name
            known = package_folders(package) if package.isidentifier() else []
            self._renamed[package] = [folder for folder in known if folder.name != package]
        return [folder / rest for folder in self._renamed[package]] + folders

    def _roots_for(self, package: str) -> list[Path]:
        """Return the folders in which to look for a top-level name, in the order that Python would."""
        if package not in self._roots_by_package:
            roots = [*self._own_roots, *(Path(entry).absolute() for entry in sys.path)]
            if package.isidentifier():  # an editable install may be known only to a finder of its own
                roots += [folder.parent for folder in package_folders(package)]
            self._roots_by_package[package] = _less_those_hidden(package, list(dict.fromkeys(roots)))
        return self._roots_by_package[package]


def _less_those_hidden(package: str, roots: list[Path]) -> list[Path]:
    """A module or a regular package hides any other folder of its name, unless it adds them to its own path."""
    for root in roots:
        for file in (root / package / "__init__.py", root / f"{package}.py"):
            if not file.is_file():
                continue
            if _EXTENDS_ITS_PATH.search(file.read_bytes()):
                return [root, *(other for other in roots if other != root)]
            return [root]
    return roots
