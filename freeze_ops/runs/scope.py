"""What a run may see, and what it must leave as it was."""

from __future__ import annotations

import enum
import glob
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..installed import site_folders
from .program import ResolvedRun
from .variables import cache_folders

# A system mounts only so many paths, and bubblewrap takes time by the square of their number.
_MOST_MOUNTS = 100
_KERNELS_FOLDERS = ("/dev", "/proc", "/sys")
# A folder with one of these is an environment or a cache, and none of the author's work.
SIGNS_OF_A_TOOL = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")


class Access(enum.Enum):
    # The run reads and writes the real thing.
    REAL = enum.auto()
    # It sees all of it, and what it writes there is dropped afterwards.
    SHELTERED = enum.auto()
    # The same, but it may be far too large to copy, and the run is not known to need it.
    PERSONAL = enum.auto()
    HIDDEN = enum.auto()


class Scope:
    """The access that a run has to each path. One that is not listed has that of the nearest folder that is."""

    def __init__(self, folder: Path, access: Access) -> None:
        # The working folder. It is always there, though if it is hidden it has only what is listed inside it.
        self.folder = folder.resolve()
        self.listed = {self.folder: access}

    def add(self, paths: Iterable[Path], access: Access) -> None:
        """List these paths, other than those that are listed already. A link stands for itself."""
        for path in paths:
            if os.path.lexists(path) and not any(map(path.is_relative_to, _KERNELS_FOLDERS)):
                self.listed.setdefault(with_real_parent(path), access)

    def force(self, paths: Iterable[Path], access: Access) -> None:
        """List these paths, whatever was said of them before."""
        for path in paths:
            self.listed.pop(with_real_parent(path), None)
            self.add([path], access)

    def access_to(self, path: Path) -> Access:
        for each in (path, *path.parents):
            if each in self.listed:
                return self.listed[each]
        return Access.REAL

    def folders_on_the_way(self) -> set[Path]:
        """Return the folders that must exist for the run to reach all that it may see."""
        folders = {self.folder, *self.folder.parents}
        for path, access in self.listed.items():
            if access is not Access.HIDDEN and path.parent not in folders:
                folders.update(path.parents)
        return folders


def unfrozen_scope(resolved: ResolvedRun, project: Path, scratch: Path) -> Scope:
    """Return the scope of a run with this Python, which sees everything but what an earlier run wrote as outputs."""
    project = project.resolve()
    scope = Scope(resolved.folder, Access.PERSONAL)
    if scope.folder.is_relative_to(project):
        scope.force([scope.folder], Access.SHELTERED)
    inputs = outside_of(scope.folder, input_paths(resolved), spared=[project])
    scope.force([project, *map(Path.resolve, inputs)], Access.SHELTERED)
    scope.add([Path.home().resolve()], Access.PERSONAL)

    environment = [Path(sys.prefix), Path(sys.base_prefix), *site_folders()]
    scope.add(map(Path.resolve, [scratch, *cache_folders(), *environment]), Access.REAL)
    linked = [link.resolve() for link in _links_under(project, skips_tools=True) if link.exists()]
    unsheltered = [path for path in linked if scope.access_to(path) is Access.REAL]
    scope.add(outside_of(project, unsheltered), Access.PERSONAL)
    scope.force(stale_outputs(resolved), Access.HIDDEN)
    return scope


def frozen_scope(resolved: ResolvedRun, inputs: list[Path]) -> Scope:
    """Return the scope of a bundle's run, whose working folder holds only its inputs."""
    scope = Scope(resolved.folder, Access.HIDDEN)
    inside = [path for path in inputs if path.is_relative_to(scope.folder)]
    for path in inside:
        scope.force([_first_link_in(path) or path], Access.SHELTERED)
    for path in map(Path.resolve, outside_of(scope.folder, inputs)):
        scope.force([path], Access.SHELTERED)
        if scope.folder.is_relative_to(path):
            scope.force([scope.folder], Access.SHELTERED)
    scope.force(stale_outputs(resolved), Access.HIDDEN)
    return scope


# Inputs.


def input_paths(resolved: ResolvedRun) -> list[Path]:
    """Return a run's inputs, and every path that their links lead through, as a model's do in a download cache."""
    found: set[Path] = set()
    unread = [_absolute(resolved.folder.resolve() / name) for name in resolved.run.inputs]
    while unread:
        path = unread.pop()
        if not found.isdisjoint((path, *path.parents)) or not path.exists():
            continue
        found.add(path)
        link = _first_link_in(path)
        if link is not None:
            unread.append(_target_of(link) / path.relative_to(link))
        else:
            unread += map(_target_of, _links_under(path))
    return sorted(found)


def outside_of(folder: Path, paths: Iterable[Path], spared: Iterable[Path] = ()) -> list[Path]:
    """Return the paths that are not in a folder. Where they are very many, the folders that hold them stand in."""
    outside = {path for path in paths if not path.is_relative_to(folder)}
    too_wide: set[Path] = set()
    for path in (folder, Path.home(), Path(sys.prefix), *spared):
        too_wide.update([path, *path.parents])
    while len(outside) > _MOST_MOUNTS:
        climbing = {path for path in outside if path.parent not in too_wide}
        if not climbing:
            break
        depth = max(len(path.parts) for path in climbing)
        deepest = {path for path in climbing if len(path.parts) == depth}
        outside = (outside - deepest) | {path.parent for path in deepest}
    return sorted(path for path in outside if outside.isdisjoint(path.parents))


def hidden_paths(resolved: ResolvedRun) -> list[str]:
    """Return the arguments and variables that name something on this machine that the bundle will not be shown."""
    run = resolved.run
    shown = list(map(Path, _KERNELS_FOLDERS))
    shown += [_absolute(resolved.folder / name) for name in (*run.inputs, *run.outputs)]
    hidden = []
    for word in (*resolved.arguments, *(value for _, value in run.env)):
        for text in filter(None, dict.fromkeys([word, word.partition("=")[2]])):
            path = _absolute(resolved.folder / text)
            is_shown = any(path.is_relative_to(each) or each.is_relative_to(path) for each in shown)
            if os.path.exists(path) and not is_shown and text != os.curdir:
                hidden.append(text)
    return list(dict.fromkeys(hidden))


# Outputs.


def matches_of(pattern: str, folder: Path) -> list[str]:
    """Return what one of a run's `outputs` names in a folder: itself, or else what it matches as a glob."""
    if os.path.lexists(folder / pattern):
        return [pattern]
    return sorted(glob.glob(pattern, root_dir=folder, recursive=True))


def stale_outputs(resolved: ResolvedRun) -> list[Path]:
    """Return the outputs that an earlier run left, other than what holds the program or is named as an input."""
    needed = [resolved.folder, *(_absolute(resolved.folder / name) for name in resolved.run.inputs)]
    if resolved.program is not None:
        needed += filter(None, [resolved.program.script, resolved.program.import_root])
    kept: set[Path] = set()
    for path in needed:
        kept.update([path, *path.parents])
    stale = []
    for pattern in resolved.run.outputs:
        for name in matches_of(pattern, resolved.folder):
            path = _absolute(resolved.folder / name)
            if path not in kept and not (path / "__init__.py").exists():
                stale.append(path)
    return stale


# Links.


def with_real_parent(path: Path) -> Path:
    """Return a path with its links followed, other than its last name."""
    return path.parent.resolve() / path.name


def _links_under(top: Path, *, skips_tools: bool = False) -> Iterator[Path]:
    unread = [str(top)] if top.is_dir() else []
    while unread:
        try:
            entries = list(os.scandir(unread.pop()))
        except OSError:  # the run cannot read it either
            continue
        if skips_tools and any(entry.name in SIGNS_OF_A_TOOL for entry in entries):
            continue
        for entry in entries:
            if entry.is_symlink():
                yield Path(entry.path)
            elif entry.is_dir():
                unread.append(entry.path)


def _first_link_in(path: Path) -> Path | None:
    return next(filter(os.path.islink, [*reversed(path.parents), path]), None)


def _target_of(link: Path) -> Path:
    return _absolute(link.parent / link.readlink())


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))
