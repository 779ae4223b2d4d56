"""Finding on this machine the modules and files that a record names."""

from __future__ import annotations

import importlib.machinery
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from ..installed import package_folders, site_folders
from ..integrations import libraries
from ..record import Usage

_MODULE_SUFFIXES = (".py", *importlib.machinery.EXTENSION_SUFFIXES, ".pyc")


class Locator:
    def __init__(self, root: Path, scripts: Sequence[Path], used: Usage) -> None:
        self._own_roots = [script.parent for script in scripts]
        for folder in used.search_path:
            self._own_roots.append(Path(os.path.normpath(root / folder)))
        self._installed = site_folders()
        for library in libraries():  # which may be installed in place
            self._installed += package_folders(library.name)
        self._roots_by_package: dict[str, list[Path]] = {}

    def module(self, name: str) -> Path | None:
        """Return a module's file, or the folder of a namespace package."""
        stems = [root.joinpath(*name.split(".")) for root in self._roots_for(name.partition(".")[0])]
        for stem in stems:
            for suffix in _MODULE_SUFFIXES:
                for file in (f"{stem}{os.sep}__init__{suffix}", f"{stem}{suffix}"):
                    if os.path.isfile(file):
                        return Path(file)
        return next(filter(Path.is_dir, stems), None)

    def paths(self, place: str) -> list[Path]:
        """Return what is at a place. A namespace package's folder can be in several."""
        roots = self._roots_for(place.partition("/")[0])
        return [root / place for root in roots if os.path.exists(root / place)]

    def is_installed(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._installed))

    def _roots_for(self, package: str) -> list[Path]:
        """Return the folders in which to look for a top-level name, in the order that Python would."""
        if package not in self._roots_by_package:
            roots = [*self._own_roots, *(Path(entry).absolute() for entry in sys.path)]
            if package.isidentifier():  # an editable install may be known only to a finder of its own
                roots += [folder.parent for folder in package_folders(package)]
            roots = list(dict.fromkeys(roots))
            # A regular package hides any other folder of its name.
            regular = [root for root in roots if (root / package / "__init__.py").is_file()]
            self._roots_by_package[package] = regular[:1] or roots
        return self._roots_by_package[package]
