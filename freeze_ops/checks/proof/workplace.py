"""The scratch folder of a run: a working folder that holds only its inputs, and whatever it then writes."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ...config import Run


class Workplace:
    """Both sides of a comparison use it in turn, so that they see the same paths."""

    def __init__(self, scratch: Path, origin: Path, inputs: Sequence[str], *, is_isolated: bool) -> None:
        """`origin` is the folder that the inputs are relative to. Unless `is_isolated`, the app is given copies."""
        scratch.mkdir(parents=True)
        self.scratch = scratch
        self.origin = origin
        # All that the app may write.
        self.top = scratch / "run"
        self.temporary = self.top / "tmp"
        self.report = self.top / "report"
        # Deep enough for an input that starts with "..".
        depth = max((Path(name).parts.count(os.pardir) for name in inputs), default=0)
        self.working = self.top.joinpath(*["in"] * depth, "work")
        self._inputs = inputs
        self._is_isolated = is_isolated
        self._given: set[Path] = set()

    def prepare(self, also_copied: Iterable[Path] = ()) -> None:
        """Make the folders. `also_copied` are files under `origin` that the app finds in its working folder."""
        self.working.mkdir(parents=True)
        self.temporary.mkdir()
        self.report.touch()
        self._given.clear()
        for name in sorted(self._inputs, key=len):
            if not os.path.isabs(name):
                self._provide(_absolute(self.origin / name), _absolute(self.working / name))
        for path in also_copied:
            if path.is_relative_to(self.origin):
                self._copy(path, self.working / path.relative_to(self.origin))

    def set_aside(self, name: str) -> Path:
        """Move away what a run wrote, less what it was given, and return where its working folder now is."""
        for path in self._given:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)
        self.top.rename(self.scratch / name)
        return self.scratch / name / self.working.relative_to(self.top)

    def readable(self) -> list[Path]:
        """Return the inputs, and whatever their links lead to, as a model's do in a download cache."""
        paths: list[Path] = []
        unread = [_absolute(self.origin / name) for name in self._inputs]
        while unread:
            path = unread.pop(0)
            if path.exists() and not any(map(path.is_relative_to, paths)):
                paths.append(path)
                unread += _link_targets(path)
        return paths

    def _provide(self, source: Path, place: Path) -> None:
        if self.working.is_relative_to(place):  # the input is "." or ".."
            for child in source.iterdir():
                self._provide(child, place / child.name)
        elif not self._is_isolated:
            self._copy(source, place)
        elif self._is_free(place):
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(source)
            self._given.add(place)

    def _copy(self, source: Path, place: Path) -> None:
        if not self._is_free(place) or not source.exists():
            return
        place.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, place, ignore_dangling_symlinks=True)
        else:
            shutil.copy2(source, place)
        self._given.add(place)

    def _is_free(self, place: Path) -> bool:
        """Return False for a place inside an input, where writing would go through the link to the user's files."""
        return self._given.isdisjoint((place, *place.parents))


def hidden_paths(run: Run, arguments: Sequence[str], origin: Path, visible: Path) -> list[str]:
    """Return the arguments and variables that name something on this machine that the app will not be shown."""
    shown = [visible, Path("/dev"), Path("/proc")]
    shown += [_absolute(origin / name) for name in (*run.inputs, *run.outputs)]
    hidden = []
    for word in (*arguments, *(value for _, value in run.env)):
        for text in filter(None, dict.fromkeys([word, word.partition("=")[2]])):
            path = _absolute(origin / text)
            is_shown = any(path.is_relative_to(each) or each.is_relative_to(path) for each in shown)
            if os.path.exists(path) and not is_shown and text != os.curdir:
                hidden.append(text)
    return list(dict.fromkeys(hidden))


def _link_targets(top: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(top):
        for name in (*folders, *files):
            link = Path(parent, name)
            if link.is_symlink():
                yield _absolute(link.parent / link.readlink())
                yield link.resolve()


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))
