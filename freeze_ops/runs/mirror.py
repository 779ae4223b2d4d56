"""Sheltering a run where nothing can be mounted, by giving it a copy of all that it must leave as it was."""

from __future__ import annotations

import collections
import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from ..cache import Cache, key_of
from ..errors import FreezeOpsError
from ..files import file_states, remove_tree
from ..toolchain import this_platform
from .job import Job
from .overlay import Overlay
from .scope import SIGNS_OF_A_TOOL, Access, Scope
from .shelter import Shelter, under

# Of the home folder and the like, the copy has this many entries, nearest the top, and no larger file.
_MOST_PERSONAL_ENTRIES = 2000
_MOST_PERSONAL_FILE_BYTES = 1 << 20


@contextlib.contextmanager
def open_shelter(scope: Scope, scratch: Path, user: str = "app") -> Iterator[Shelter]:
    """Provide a shelter for one run: an overlay if this system allows one, and otherwise a copy.

    Two that are open at once must have different users.
    """
    (scratch / "overlay").mkdir(mode=0o700)
    overlay = Overlay(scope, scratch / "overlay")
    if overlay.prepare():
        yield overlay
        return
    # The copy has the same path each time, or a library's own JIT would find nothing in its cache.
    cache = Cache()
    key = key_of(scope.folder, user)
    top = cache.folder.resolve() / "work" / f"{key}-copy"
    with cache.lock(key):
        remove_tree(top)
        try:
            yield Mirror(scope, top)
        finally:
            remove_tree(top)


class Mirror(Shelter):
    """A tree that stands for the whole file system. It has copies of what is sheltered, and links to the rest."""

    def __init__(self, scope: Scope, top: Path) -> None:
        self.prefix = str(top)
        self._scope = scope
        self._top = top
        self._on_the_way = scope.folders_on_the_way()
        self._personal_entries = 0
        # The files to copy.
        self._files: list[Path] = []

        top.mkdir(mode=0o700, parents=True)
        self._make_folders()
        self._copy_files()
        self._states = file_states(top)

    def path_inside(self, path: Path) -> Path:
        real = Path(os.path.realpath(path))
        if self._scope.access_to(real) is Access.REAL:
            return path
        return under(self._top, real)

    def view_of(self, path: Path) -> Path:
        return self.path_inside(path)

    def enclose(self, job: Job, *, in_place: bool = True) -> Job:
        return job._replace(folder=self.path_inside(job.folder))

    def written(self) -> dict[Path, Path]:
        written = {}
        for name, state in file_states(self._top).items():
            if self._states.get(name) != state:
                written[Path(self._top.anchor, name)] = self._top / name
        return written

    def _make_folders(self) -> None:
        anchor = Path(self._scope.folder.anchor)
        unread = collections.deque([(anchor, self._scope.access_to(anchor))])
        while unread:
            folder, inherited = unread.popleft()
            for path in self._children_of(folder):
                access = self._access_to(path, inherited)
                if path in self._on_the_way or self._add(path, access):
                    under(self._top, path).mkdir()
                    unread.append((path, access))

    def _children_of(self, folder: Path) -> list[Path]:
        try:
            return sorted(folder.iterdir())
        except OSError:  # it may still let the run through to a name that it knows
            return [path for path in {*self._on_the_way, *self._scope.listed} if path.parent == folder != path]

    def _access_to(self, path: Path, inherited: Access) -> Access:
        if path in self._scope.listed:
            return self._scope.listed[path]
        if inherited is Access.HIDDEN:
            return inherited
        is_a_tools = path.name == ".git" or any(os.path.exists(path / sign) for sign in SIGNS_OF_A_TOOL)
        if is_a_tools or path == self._top.parent:
            return Access.REAL
        return inherited

    def _add(self, path: Path, access: Access) -> bool:
        """Put one entry in the tree, or note it for copying. Return whether it is a folder to go into."""
        if access is Access.PERSONAL:
            self._personal_entries += 1
        if access is Access.HIDDEN or (access is Access.PERSONAL and self._is_past_the_limits(path)):
            return False
        if access is Access.REAL:
            _link(under(self._top, path), path)
        elif path.is_symlink():
            _link(under(self._top, path), Path(self.word_inside(os.readlink(path))))
        elif path.is_file() and os.access(path, os.R_OK):
            self._files.append(path)
        else:
            return path.is_dir()
        return False

    def _is_past_the_limits(self, path: Path) -> bool:
        if self._personal_entries > _MOST_PERSONAL_ENTRIES:
            return True
        return os.path.isfile(path) and path.stat().st_size > _MOST_PERSONAL_FILE_BYTES

    def _copy_files(self) -> None:
        needed = sum(path.stat().st_size for path in self._files)
        if needed > shutil.disk_usage(self._top).free:
            raise FreezeOpsError(
                f"this system allows no overlay mount, so a run gets a copy of its project and inputs. That takes "
                f"{needed / 1e9:,.1f} GB, and {self._top.parent} has less free.\n"
                "Set FREEZE_OPS_CACHE to a folder on a larger disk, or allow user namespaces."
            )
        for path in self._files:
            shutil.copy2(path, under(self._top, path))


def _link(link: Path, target: Path) -> None:
    with contextlib.suppress(OSError):  # Windows lets a user link only to a folder
        if os.path.isdir(link.parent / target):
            this_platform().link_folder(link, target)
        else:
            link.symlink_to(target)
