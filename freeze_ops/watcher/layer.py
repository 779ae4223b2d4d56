"""The files as a confined run sees them: the real ones, and over those a layer that has what it changed.

The layer is a tree of folders that stands for the whole file system. Each of its folders is of one of two kinds.

- A *sparse* one has only what was changed. The run is sent to the real folder, and to the real file of any other name.
- Before a name in a folder is made, moved or removed, the folder becomes *complete*. It gets a placeholder for each
  real entry, and the run is sent to it. So the kernel itself lists it, renames in it and enforces its mode.

A folder's placeholder is an empty sparse folder. A file's is an empty file with a mode that nothing else has.
"""

from __future__ import annotations

import contextlib
import errno
import os
import re
import shutil
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ..files import remove_tree
from .access import Access

PLACEHOLDER = stat.S_IFREG | stat.S_ISVTX | stat.S_IRUSR
_MOST_LINKS = 40
# The kernel's links to what a process has open.
_PROCESS_LINK = re.compile(r"/proc/(self|thread-self|\d+)(?:/task/\d+)?/(cwd|root|exe|fd/\d+)(/.*)?")


class Spot(NamedTuple):
    # Its path as the run knows it, with no link on the way, and where it is.
    path: str
    actual: str
    # 0 if nothing is there.
    mode: int

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


def failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))


class View:
    """The files of a run that sees them as they are."""

    def actual(self, path: str) -> str:
        """Return where the file is that the run knows by this path."""
        return path

    def as_known(self, actual: str) -> str:
        """Undo that, for a path that the kernel gives."""
        return actual


class Layer(View):
    def __init__(self, trees: Mapping[str, str], listed: Mapping[str, Access]) -> None:
        """`trees` has the folder that stands for "/", and before it any that stands for a folder inside that."""
        self._trees = trees
        self._listed = listed
        self._sparse = set() if listed["/"] in (Access.ABSENT, Access.HIDDEN) else {"/"}
        # The folders that paths have been looked up in, by the text that named them.
        self._folders: dict[str, Spot] = {}

    def lay_out(self, working_folder: str, provided: Mapping[str, str]) -> None:
        """Hide and show what is listed. `provided` has a file to put at each of some paths."""
        for tree in self._trees.values():  # a service may be started twice
            remove_tree(Path(tree))
            os.mkdir(tree, 0o700)
        for path, access in sorted(self._listed.items()):
            if path in self._trees:
                self._make_way_to(os.path.dirname(path))
                continue
            if access in (Access.HIDDEN, Access.EMPTY):
                self._take_away(path)
            elif not self._entry(path).mode:
                self._make_room_for(path)
                self._add_placeholder(path, os.lstat(path).st_mode)
            if access is Access.EMPTY or path == working_folder:
                self._make_folder(path)
        for path, source in provided.items():
            self._take_away(path)
            self._make_room_for(path)
            shutil.copy2(source, self.copy_of(path))

    def access_to(self, path: str) -> Access:
        while path not in self._listed:
            path = os.path.dirname(path)
        return self._listed[path]

    def copy_of(self, path: str) -> str:
        for folder, tree in self._trees.items():
            if folder == "/" or f"{path}/".startswith(f"{folder}/"):
                return tree + path.removeprefix(folder.rstrip("/")).rstrip("/")
        raise KeyError(path)

    def actual(self, path: str) -> str:
        try:
            return self.find(path).actual
        except OSError:
            return ""

    def as_known(self, actual: str) -> str:
        for folder, tree in self._trees.items():
            if f"{actual}/".startswith(f"{tree}/"):
                return folder.rstrip("/") + actual.removeprefix(tree) or "/"
        return actual

    # Looking a path up, as the kernel would.

    def find(self, path: str, thread: int = 0, *, follows: bool = True, links: int = 0) -> Spot:
        """Return what a full path leads to. Raise OSError unless its folder is there. /proc/self is `thread`."""
        above, _, name = path.rstrip("/").rpartition("/")
        if not name:
            return self._root()
        folder = self._folders.get(above) or self._find_folder(above, thread, links)
        if name in (".", ".."):
            return folder if name == "." else self.find(os.path.dirname(folder.path))
        spot = self._child(folder, name)
        if not follows or not stat.S_ISLNK(spot.mode):
            return spot
        if links > _MOST_LINKS:
            raise failure(errno.ELOOP)
        if spot.path in ("/proc/self", "/proc/thread-self"):
            return self.find(f"/proc/{thread}")
        target = os.readlink(spot.actual)
        if _PROCESS_LINK.fullmatch(spot.path) and not (target.startswith("/") and os.path.isdir(spot.actual)):
            return spot  # a pipe, or a file that is open already and may have lost its name
        return self.find(os.path.join(folder.path, self.as_known(target)), thread, links=links + 1)

    def forget_folders(self) -> None:
        """Be told that a folder or a link may have gone."""
        self._folders.clear()

    def _find_folder(self, path: str, thread: int, links: int) -> Spot:
        folder = self.find(path, thread, links=links)
        if not folder.is_folder:
            raise failure(errno.ENOTDIR if folder.mode else errno.ENOENT)
        if not path.startswith(("/proc/", "/dev/")) and not folder.path.startswith("/proc/"):
            self._folders[path] = folder
        return folder

    def _root(self) -> Spot:
        return Spot("/", "/" if "/" in self._sparse else self.copy_of("/"), stat.S_IFDIR)

    def _child(self, folder: Spot, name: str) -> Spot:
        path = f"{folder.path.rstrip('/')}/{name}"
        if path in self._sparse:
            return Spot(path, path, stat.S_IFDIR)
        is_complete = folder.actual != folder.path
        if is_complete or folder.path in self._sparse:
            copy = self.copy_of(path)
            mode = _mode_of(copy)
            if mode != PLACEHOLDER and (mode or is_complete):
                return Spot(path, copy, mode)
        if path in self._trees.values():  # a run that walked into it would never end
            raise failure(errno.ENOENT)
        return Spot(path, path, _mode_of(path))

    def _entry(self, path: str) -> Spot:
        try:
            return self.find(path, follows=False)
        except (FileNotFoundError, NotADirectoryError):
            return Spot(path, path, 0)

    # Getting ready for a change. Each of these returns where the change is to be made.

    def for_name(self, path: str) -> str:
        """Prepare for a name to be made or removed."""
        self.complete(self._entry(os.path.dirname(path)))
        return self.copy_of(path)

    def for_content(self, spot: Spot, *, keeps_content: bool = True) -> str:
        """Prepare for a change to a file's content, or to the mode, owner or dates of anything."""
        copy = self.copy_of(spot.path)
        if spot.is_folder:
            self.complete(spot)
        elif stat.S_ISLNK(spot.mode):
            self.for_name(spot.path)
        elif spot.actual != copy and not stat.S_ISREG(spot.mode):
            raise failure(errno.EROFS)
        elif spot.actual != copy:
            self._copy_file(spot, keeps_content=keeps_content)
        return copy

    def for_move(self, spot: Spot) -> str:
        """Prepare for something to be renamed. No placeholder may move."""
        copy = self.for_name(spot.path)
        if spot.is_folder:
            if any(path.startswith(f"{spot.path}/") for path in self._listed_as_real()):
                raise failure(errno.EXDEV)
            self.complete(spot)
            for name in os.listdir(copy):
                self.for_move(self._entry(f"{spot.path}/{name}"))
        elif spot.mode:
            self.for_content(spot)
        return copy

    def complete(self, folder: Spot) -> None:
        if folder.actual != folder.path:
            return
        self._make_way_to(folder.path)
        with os.scandir(folder.path) as entries:
            for entry in entries:
                if not os.path.lexists(self.copy_of(entry.path)):
                    with contextlib.suppress(FileNotFoundError):  # another program has just removed it
                        self._add_placeholder(entry.path, entry.stat(follow_symlinks=False).st_mode)
        _copy_status(folder.path, self.copy_of(folder.path))
        self._sparse.discard(folder.path)
        self.forget_folders()

    def _listed_as_real(self) -> list[str]:
        return [path for path, access in self._listed.items() if access is Access.REAL]

    def _copy_file(self, spot: Spot, *, keeps_content: bool) -> None:
        copy = self.copy_of(spot.path)
        self._make_way_to(os.path.dirname(spot.path))
        unfinished = f"{self._trees['/']}.unfinished"
        shutil.copyfile(spot.actual if keeps_content else os.devnull, unfinished)
        _copy_status(spot.actual, unfinished)
        folder = os.path.dirname(copy)
        before = os.stat(folder)
        with _writable(folder, before.st_mode):
            shutil.move(unfinished, copy)
        os.utime(folder, ns=(before.st_atime_ns, before.st_mtime_ns))

    def _make_way_to(self, folder: str) -> None:
        """See to it that the layer has a folder, if only a sparse one."""
        if not os.path.isdir(self.copy_of(folder)):
            self._make_way_to(os.path.dirname(folder))
            self._add_placeholder(folder, stat.S_IFDIR)

    def _add_placeholder(self, path: str, mode: int) -> None:
        if stat.S_ISDIR(mode):
            os.mkdir(self.copy_of(path), 0o700)
            self._sparse.add(path)
        elif stat.S_ISLNK(mode):
            os.symlink(os.readlink(path), self.copy_of(path))
        else:
            os.close(os.open(self.copy_of(path), os.O_CREAT | os.O_WRONLY, stat.S_IMODE(PLACEHOLDER)))

    # Laying it out.

    def _take_away(self, path: str) -> None:
        spot = self._entry(path)
        if spot.is_folder:
            shutil.rmtree(self.for_name(path))
            self._sparse = {each for each in self._sparse if not f"{each}/".startswith(f"{path}/")}
        elif spot.mode:
            os.unlink(self.for_name(path))
        self.forget_folders()

    def _make_room_for(self, path: str) -> None:
        self._make_folder(os.path.dirname(path))
        self.for_name(path)

    def _make_folder(self, path: str) -> None:
        if not self._entry(path).mode:
            self._make_room_for(path)
            os.mkdir(self.copy_of(path))


def _mode_of(path: str) -> int:
    try:
        return os.lstat(path).st_mode
    except FileNotFoundError:
        return 0


@contextlib.contextmanager
def _writable(path: str, mode: int) -> Iterator[None]:
    os.chmod(path, 0o700)
    try:
        yield
    finally:
        os.chmod(path, stat.S_IMODE(mode))


def _copy_status(real: str, copy: str) -> None:
    """Give a copy the dates and the mode of the real thing. It is ours, so its mode must say what we may do to that."""
    status = os.stat(real)
    mode = stat.S_IMODE(status.st_mode)
    try:
        os.chown(copy, status.st_uid, status.st_gid)
    except OSError:
        allowed = sum(bit for bit in (os.R_OK, os.W_OK, os.X_OK) if os.access(real, bit))
        mode = mode & ~stat.S_IRWXU | allowed << 6
    with contextlib.suppress(OSError):  # root may lack the right to change what it has given away
        shutil.copystat(real, copy)
    os.chmod(copy, mode)
