"""Sheltering a run on Linux with overlay mounts, in a namespace of its own. Nothing is copied, and no path changes."""

from __future__ import annotations

import json
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import psutil

from .job import Job
from .scope import Access, Scope
from .shelter import Shelter, under

_CHILD = [sys.executable, "-I", "-S", str(Path(__file__).with_name("overlay_child.py"))]


class Overlay(Shelter):
    def __init__(self, scope: Scope, scratch: Path) -> None:
        self._scope = scope
        self._scratch = scratch
        self._view = scratch / "view"
        # For each folder that has an overlay, the folder that takes what is written there.
        self._uppers: dict[Path, Path] = {}
        # What overlay_child.py mounts in the view, outermost first, and which of those it then puts over the real ones.
        self._mounts: list[dict[str, str]] = []
        self._tops: list[Path] = []

    def prepare(self) -> bool:
        """Make the folders, and return whether this system can mount them."""
        if sys.platform != "linux":
            return False
        try:
            self._plan_mounts()
            self._hide()
        except OSError:
            return False
        if Path("/") in self._tops or not self._can_stand_in_for_owner():
            return False
        trial = self.enclose(Job([], self._scope.folder, {}, None))
        return subprocess.run(trial.command, capture_output=True).returncode == 0

    def view_of(self, path: Path) -> Path:
        if self._scope.access_to(path) is Access.REAL:
            return path
        return under(self._view, path)

    def enclose(self, job: Job, *, in_place: bool = True) -> Job:
        plan = {
            "mounts": self._mounts,
            "in_place": [(str(under(self._view, top)), str(top)) for top in self._tops if in_place],
            "folder": str(job.folder),
            "command": list(job.command),
            "environment": dict(job.environment),
        }
        plan_file = self._scratch / "plan.json"
        plan_file.write_text(json.dumps(plan))
        return job._replace(command=[*_CHILD, str(plan_file)], environment=os.environ)

    def written(self) -> dict[Path, Path]:
        written = {}
        for lower, upper in self._uppers.items():
            for parent, folders, names in os.walk(upper):
                for name in (*folders, *names):
                    path = Path(parent, name)
                    if path.is_symlink() or path.is_file():
                        written[lower / path.relative_to(upper)] = path
        return written

    def _plan_mounts(self) -> None:
        # An overlay does not show what is mounted inside its folder.
        mount_points = {Path(partition.mountpoint) for partition in psutil.disk_partitions(all=True)}
        for path in sorted({*self._scope.listed, *mount_points}):
            is_real = self._scope.access_to(path) is Access.REAL
            is_in_real = path.parent == path or self._scope.access_to(path.parent) is Access.REAL
            if is_real:
                if not is_in_real:
                    self._mounts.append({"kind": "real", "source": str(path), "target": str(under(self._view, path))})
            elif is_in_real or (path in mount_points and self._scope.access_to(path) is not Access.HIDDEN):
                self._add_mount(path)

    def _add_mount(self, path: Path) -> None:
        if not path.is_dir() and not path.is_file():  # a socket or a device, whose content is not the author's
            return
        target = under(self._view, path)
        mount = {"kind": "read-only", "source": str(path), "target": str(target)}
        target.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            upper, work = (self._scratch / f"{name}-{len(self._uppers)}" for name in ("upper", "work"))
            for folder in (upper, work, target):
                folder.mkdir(exist_ok=True)
            self._uppers[path] = upper
            mount |= {"kind": "overlay", "upper": str(upper), "work": str(work)}
        else:
            target.touch()
        self._mounts.append(mount)
        if not any(map(path.is_relative_to, self._tops)):
            self._tops.append(path)

    def _hide(self) -> None:
        on_the_way = self._scope.folders_on_the_way()
        hidden = {path for path, access in self._scope.listed.items() if access is Access.HIDDEN}
        unread = [path for path in hidden if path.parent not in hidden or path.parent in on_the_way]
        while unread:
            path = unread.pop()
            if path in on_the_way:
                unread += [child for child in path.iterdir() if child not in self._scope.listed]
            elif path.parent in on_the_way or self._scope.access_to(path.parent) is not Access.HIDDEN:
                # To an overlay, this device in its upper folder means that the name has been deleted.
                os.mknod(self._upper_folder_for(path.parent) / path.name, stat.S_IFCHR, 0)

    def _upper_folder_for(self, folder: Path) -> Path:
        if folder in self._uppers:
            return self._uppers[folder]
        if folder.parent == folder:
            raise OSError(f"{folder} has no overlay")
        upper = self._upper_folder_for(folder.parent) / folder.name
        if not upper.exists():
            upper.mkdir()
            shutil.copystat(folder, upper)
            upper.chmod(upper.stat().st_mode | stat.S_IRWXU)
        return upper

    def _can_stand_in_for_owner(self) -> bool:
        """Return False for a folder of a team's. A user's namespace knows only that user, and cannot write there."""
        folder = self._scope.folder
        is_ours = (folder.stat().st_uid, folder.stat().st_gid) == (os.getuid(), os.getgid())
        return is_ours or os.getuid() == 0 or not os.access(folder, os.W_OK)
