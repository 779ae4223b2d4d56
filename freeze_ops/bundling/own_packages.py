"""What a wheel of one of the app's own packages would hold."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .. import private
from ..config import Settings
from ..errors import BuildError
from ..installed import Owner, Owners
from .included import is_excluded_file

TESTS = "it is part of the tests"
UNTRACKED = "git does not track it, and no run used it"
LARGE = "it has 1 MB or more, and no run used it"
_LEAST_LARGE_BYTES = 1_000_000
_MOST_FILES = 50_000
_TEST = re.compile(r"tests?|(test_.*|.*_test|tests|conftest)\.py")
# Tools leave these, and no wheel has them.
_LITTER = re.compile(r"__pycache__|\.git|\.\w+_cache|.*\.egg-info")


class PackageFile(NamedTuple):
    """A file, or a folder of which nothing ships unless a run used it."""

    place: str
    path: Path
    # Why it does not ship unasked, or "" if it does.
    why_left: str = ""


def files_of_package(name: str, folder: Path, settings: Settings, owners: Owners) -> list[PackageFile]:
    files = []
    for file in _Walk(folder, settings, owners, above=()).files_in(name, folder):
        files.append(file)
        if len(files) > _MOST_FILES:
            raise BuildError(
                f"the package {name} has over {_MOST_FILES:,} files, as in {file.path.parent}, and ships whole.\n"
                "Put a folder that the app does without in exclude-files, or in the inputs of a run."
            )
    return files


class _Walk:
    def __init__(self, top: Path, settings: Settings, owners: Owners, above: tuple[Path, ...]) -> None:
        """`above` are the real folders that links have led through on the way to `top`."""
        self._settings = settings
        self._owners = owners
        self._above = (*above, top.resolve())
        self._is_installed = owners.of(top).is_installed
        # The files that git tracks and the folders above those, or None outside a repository.
        self._tracked: set[Path] | None = None
        tracked = None if self._is_installed else private.tracked_files(top)
        if tracked is not None:
            self._tracked = set(tracked).union(*(path.parents for path in tracked))

    def files_in(self, place: str, folder: Path) -> Iterator[PackageFile]:
        for name in sorted(os.listdir(folder)) if os.access(folder, os.R_OK | os.X_OK) else ():
            file = PackageFile(f"{place}/{name}", folder / name)
            if _LITTER.fullmatch(name) or not (file.path.is_dir() or file.path.is_file()):
                continue
            why_left = self._why_left(file)
            if why_left or file.path.is_file():
                yield file._replace(why_left=why_left)
            elif not file.path.is_symlink():
                yield from self.files_in(file.place, file.path)
            else:
                yield from self._files_behind_link(file)

    def _files_behind_link(self, link: PackageFile) -> Iterator[PackageFile]:
        target = link.path.resolve()
        if not any(target.is_relative_to(folder) for folder in (self._above[0], self._settings.folder.resolve())):
            yield link._replace(why_left="it is a link that leads out of the project")
        elif not any(folder.is_relative_to(target) for folder in (*self._above, link.path.parent.resolve())):
            yield from _Walk(link.path, self._settings, self._owners, self._above).files_in(link.place, link.path)

    def _why_left(self, file: PackageFile) -> str:
        owner = self._owners.of(file.path).owner
        if owner is Owner.INPUT:
            return "it is a run's input"
        if owner is Owner.OUTPUT:
            return "it is a run's output, or lies in a folder that a run makes"
        if is_excluded_file(self._settings, file.place, file.path):
            return "exclude-files names it"
        if _TEST.fullmatch(file.path.name):
            return TESTS
        if (file.path / "pyvenv.cfg").exists():
            return "it is an environment"
        if self._is_installed:
            return "" if self._owners.contents.listers_of(file.path) else "pip did not install it, and no run used it"
        if self._tracked is not None:
            return "" if file.path in self._tracked else UNTRACKED
        return LARGE if file.path.is_file() and file.path.stat().st_size >= _LEAST_LARGE_BYTES else ""
