"""Who owns a path. The tracer and the bundle both ask here, so they cannot disagree."""

from __future__ import annotations

import enum
import functools
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from .contents import Contents
from .distributions import usual_name
from .folders import environment_prefixes, own_folder, site_folders

# A file in one of these is the system's, and other machines may have it too.
SYSTEM_FOLDERS = ("/usr/", "/etc/", "/lib/", "/lib64/", "/opt/", "/bin/", "/sbin/", "/var/lib/")
# The folder of the standard library's Python modules, and that of its extension modules.
STANDARD_FOLDERS = (
    Path(os.__file__).parent,
    Path(sysconfig.get_config_var("DESTSHARED") or os.path.join(sys.base_prefix, "DLLs")),
)
# It is asked about every file of a bundle, and those have a few roots between them.
_as_path = functools.cache(Path)


class Owner(enum.Enum):
    # The author's code wherever it lies, and all else in the project.
    APP = enum.auto()
    # A file among the installed packages, whether or not an installer lists it.
    DISTRIBUTION = enum.auto()
    STANDARD_LIBRARY = enum.auto()
    # Anything else under sys.prefix.
    ENVIRONMENT = enum.auto()
    SYSTEM = enum.auto()
    FREEZE_OPS = enum.auto()
    MODEL = enum.auto()
    INPUT = enum.auto()
    OUTPUT = enum.auto()
    HOME = enum.auto()
    NOTHING = enum.auto()


class Ownership(NamedTuple):
    owner: Owner
    # Its path from `root`, which is the folder that modules are imported from, or else sys.prefix.
    place: str = ""
    root: Path = Path()
    # Whether it is in an installed package or in one of the app's own.
    is_in_package: bool = False
    # Whether it is in the project's folder, and not in a venv there.
    is_in_project: bool = False
    # Whether it is in one of the environment's folders, whoever put it there.
    is_installed: bool = False


class Owners:
    """Answers for one project. It is told of the app's code, and of the runs' inputs and outputs, as they are found."""

    def __init__(self, project: Path, project_name: str = "") -> None:
        self.project = project
        self._project_start = os.path.join(project, "")
        self._project_name = usual_name(project_name)
        self._home = str(Path.home())
        # The owner of each folder that places start from. Where several hold a path, the innermost counts.
        self._roots: dict[str, Owner] = {}
        for prefix in environment_prefixes(project):
            self._roots[str(prefix)] = Owner.ENVIRONMENT
        for folder in STANDARD_FOLDERS:
            self._roots[str(folder)] = self._roots[os.path.realpath(folder)] = Owner.STANDARD_LIBRARY
        for site in site_folders():
            self._roots[str(site)] = Owner.DISTRIBUTION
        self._code_roots: set[str] = set()
        # The name and the owner of each top-level package that is not among the installed ones, by its folder.
        self._packages = {str(own_folder()): ("freeze_ops", Owner.FREEZE_OPS)}
        self._code: set[str] = set()
        self._declared: dict[str, Owner] = {}

    @functools.cached_property
    def contents(self) -> Contents:
        return Contents()

    def add_code_root(self, folder: Path) -> None:
        """Learn of a folder that the app's own modules are imported from."""
        self._code_roots.add(str(folder))

    def add_package(self, name: str, folder: Path, owner: Owner = Owner.APP) -> None:
        """Learn of a top-level package that is not among the installed ones."""
        self._packages.setdefault(str(folder), (name, owner))

    def add_code(self, files: Iterable[Path]) -> None:
        """Learn of modules. Those are no input, wherever they lie."""
        self._code.update(map(str, files))

    def declare(self, owner: Owner, paths: Iterable[Path]) -> None:
        """Learn of files and folders that are inputs, outputs or models."""
        self._declared.update(dict.fromkeys(map(str, paths), owner))

    def of(self, path: Path | str) -> Ownership:
        """Return what a full path is part of."""
        name = str(path)
        ownership = self._by_location(name)
        for each in _with_parents(name) if self._declared else ():
            owner = self._declared.get(each)
            if owner is Owner.INPUT and (ownership.is_installed or self._is_code(name)):
                continue
            if owner is not None:
                return ownership._replace(owner=owner)
        return ownership

    def _is_code(self, path: str) -> bool:
        return path in self._code or (path.endswith(".py") and os.path.dirname(path) in self._code_roots)

    def _by_location(self, path: str) -> Ownership:
        is_in_project = (path + os.sep).startswith(self._project_start)
        code_root = ""
        for folder in _with_parents(path):
            if folder in self._packages:
                name, owner = self._packages[folder]
                if owner is Owner.FREEZE_OPS:
                    return Ownership(owner)
                place = name + path.removeprefix(folder).replace(os.sep, "/")
                return Ownership(owner, place, Path(folder).parent, True, is_in_project)
            if folder in self._roots:
                return self._in_environment(path, folder)
            if folder in self._code_roots and folder != path:
                code_root = code_root or folder

        if code_root:
            return Ownership(Owner.APP, _place(path, code_root), Path(code_root), is_in_project=is_in_project)
        if is_in_project:
            return Ownership(Owner.APP, is_in_project=True)
        if path.startswith(SYSTEM_FOLDERS):
            return Ownership(Owner.SYSTEM)
        if path.startswith(os.path.join(self._home, "")):
            return Ownership(Owner.HOME)
        return Ownership(Owner.NOTHING)

    def _in_environment(self, path: str, root: str) -> Ownership:
        owner, place = self._roots[root], _place(path, root)
        is_in_package = owner is Owner.DISTRIBUTION and bool(place)
        if is_in_package and self._project_name and self._project_name in self.contents.owners_of(path):
            owner = Owner.APP
        return Ownership(owner, place, _as_path(root), is_in_package, is_installed=True)


def _with_parents(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition(os.sep)[0]


def _place(path: str, root: str) -> str:
    return path.removeprefix(root).lstrip(os.sep).replace(os.sep, "/")
