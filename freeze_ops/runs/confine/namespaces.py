"""Confining a run on Linux with mounts, in namespaces of its own. Overlays are its layer."""

from __future__ import annotations

import os
import shutil
import stat
from pathlib import Path

import psutil

from ...files import paths_under
from ...watcher import Access
from ..job import Job
from ..scope import SHARED_MEMORY, Scope, entries_under
from .base import Means, complaint_of
from .watcher import Watcher

_CHILD = Path(__file__).with_name("namespaces_child.py")
_ROOT = Path("/")
_OVERLAID = (Access.SHELTERED, Access.HIDDEN)
# The bundle is in this folder, since no customer has it where it was built.
_INSTALLED = Path("/opt/verified-app")


class Namespaces(Means):
    name = "namespaces"
    how_to_allow = "Allow user namespaces and mounts, on Linux 5.13 or later."

    def __init__(self, scope: Scope, folder: Path) -> None:
        super().__init__(scope, folder)
        self._scope = scope
        # For each folder that the run may write, the one that takes what it writes.
        self._uppers: dict[Path, Path] = {}
        # What namespaces_child.py mounts, outermost first.
        self._mounts: list[dict[str, str]] = []

    def prepare(self) -> str:
        if self._scope.access_to(_ROOT).is_layered:
            return "the root folder can have no overlay"
        if os.getuid() != 0 and _has_files_of_others(self._scope.folder):
            return "a user's namespace cannot change files of another user or group, and the project has some"
        try:
            self._plan_mounts()
            self._hide()
            self._provide()
        except OSError as error:
            return str(error)
        return complaint_of(self.enclose(Job([], self._scope.folder, {}, None)))

    def enclose(self, job: Job) -> Job:
        watching = Watcher(None, self._folder)
        self._cleanups.callback(watching.close)
        plan = {
            "root": str(self._folder / "root"),
            "shows_all": self._scope.access_to(_ROOT) is not Access.ABSENT,
            "mounts": self._mounts,
            "has_network": self._scope.has_network,
            "emulator": self._scope.emulator,
        }
        return self._started_by(_CHILD, watching.enclose(job), plan)._replace(has_own_network=not plan["has_network"])

    def path_of_bundle(self, bundle: Path) -> Path:
        return _INSTALLED / bundle.name

    def written(self) -> dict[Path, Path]:
        written = {}
        for lower, upper in self._uppers.items():
            for name, path in paths_under(upper).items():
                if os.path.islink(path) or os.path.isfile(path):
                    written[lower / name] = Path(path)
        return written

    def _plan_mounts(self) -> None:
        scope = self._scope
        if scope.bundle is not None:
            scope = self._scope = scope.without(scope.bundle)
        # An overlay does not show what is mounted inside its folder.
        mount_points = {Path(partition.mountpoint) for partition in psutil.disk_partitions(all=True)}
        on_the_way = scope.folders_on_the_way()
        for path in sorted({*scope.listed, *mount_points} - {_ROOT}):
            access, around = scope.access_to(path), scope.access_to(path.parent)
            if access not in _OVERLAID:
                is_needed = access is not around
            elif path in mount_points:
                is_needed = access is Access.SHELTERED or path in on_the_way
            else:
                is_needed = around not in _OVERLAID
            if is_needed:
                self._add_mount(path, access)
        if scope.bundle is not None:
            self._mount("read-only", self.path_of_bundle(scope.bundle), source=scope.bundle)

    def _add_mount(self, path: Path, access: Access) -> None:
        if path.is_symlink():
            self._mount("link", path, source=path.readlink())
        elif access is Access.REAL:
            self._mount("real", path, source=path)
        elif access is Access.EMPTY and path == SHARED_MEMORY:
            self._mount("memory", path)
        elif access is Access.EMPTY:
            self._mount("real", path, source=self._new_upper(path))
        elif access is Access.READ_ONLY or not path.is_dir():
            self._mount("read-only", path, source=path)
        else:
            upper = self._new_upper(path)
            work = upper.with_name(f"{upper.name}-work")
            work.mkdir()
            self._mount("overlay", path, source=path, upper=upper, work=work)

    def _mount(self, kind: str, target: Path, **paths: Path) -> None:
        self._mounts.append({"kind": kind, "target": str(target), **{key: str(path) for key, path in paths.items()}})

    def _new_upper(self, path: Path) -> Path:
        upper = self._uppers[path] = self._folder / f"upper-{len(self._uppers)}"
        upper.mkdir()
        upper.chmod(stat.S_IMODE(path.stat().st_mode) | stat.S_IRWXU)
        return upper

    def _hide(self) -> None:
        scope = self._scope
        on_the_way = scope.folders_on_the_way()
        hidden = {path for path, access in scope.listed.items() if access is Access.HIDDEN}
        unread = [path for path in hidden if path.parent not in hidden or path.parent in on_the_way]
        while unread:
            path = unread.pop()
            if path in on_the_way:
                unread += [child for child in path.iterdir() if child not in scope.listed]
            elif path.parent in on_the_way or scope.access_to(path.parent) is not Access.HIDDEN:
                # To an overlay, this device in its upper folder means that the name has been deleted.
                os.mknod(self._upper_folder_for(path.parent) / path.name, stat.S_IFCHR, 0)

    def _provide(self) -> None:
        for path, source in self._scope.provided.items():
            if self._scope.access_to(path).is_layered:
                shutil.copy2(source, self._upper_folder_for(path.parent) / path.name)
            else:
                self._mount("read-only", path, source=source)

    def _upper_folder_for(self, folder: Path) -> Path:
        if folder in self._uppers:
            return self._uppers[folder]
        if folder == _ROOT:
            raise OSError("a path that is to be hidden has no overlay")
        upper = self._upper_folder_for(folder.parent) / folder.name
        if not upper.exists():
            upper.mkdir()
            shutil.copystat(folder if folder.exists() else upper.parent, upper)
            upper.chmod(upper.stat().st_mode | stat.S_IRWXU)
        return upper


def _has_files_of_others(folder: Path) -> bool:
    """Return whether this user may write something there that has another owner or group."""
    for path in (folder, *entries_under(folder, skips_tools=True)):
        status = os.lstat(path)
        if (status.st_uid, status.st_gid) != (os.getuid(), os.getgid()) and os.access(path, os.W_OK):
            return True
    return False
