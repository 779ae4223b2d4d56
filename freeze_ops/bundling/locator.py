"""Finding on this machine the modules and files that a record names."""

from __future__ import annotations

import functools
import importlib.machinery
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from ..installed import package_folders
from ..record import Usage

_MODULE_SUFFIXES = (".py", *importlib.machinery.EXTENSION_SUFFIXES, ".pyc")
# The older ways to make a namespace package: pkgutil's, and that of pkg_resources.
_EXTENDS_ITS_PATH = re.compile(rb"\b(extend_path|declare_namespace)\(")


class Locator:
    def __init__(self, root: Path, scripts: Sequence[Path], used: Usage) -> None:
        self.project = root
        self._own_roots = [script.parent for script in scripts]
        for folder in used.search_path:
            self._own_roots.append(Path(os.path.normpath(root / folder)))
        self._roots_by_package: dict[str, list[Path]] = {}
        self._renamed: dict[str, list[Path]] = {}
        self.module = functools.cache(self._find_module)

    def _find_module(self, name: str) -> Path | None:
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
