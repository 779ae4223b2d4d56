"""What keeps a run's writes away from the author's files."""

from __future__ import annotations

import os
from pathlib import Path

from .job import Job


class Shelter:
    """This base class shelters nothing, and is for a run in place. overlay.py and mirror.py have the real ones."""

    # What a path has in front of it as the run sees it, or "" if it is the same.
    prefix = ""

    def path_inside(self, path: Path) -> Path:
        """Return the path by which the run reaches something."""
        return path

    def view_of(self, path: Path) -> Path:
        """Return where the run's version of a path is while it runs, for a sandbox to be made from."""
        return path

    def enclose(self, job: Job, *, in_place: bool = True) -> Job:
        """Return a job that runs inside. Unless `in_place`, it need reach only what `view_of` gives."""
        return job

    def written(self) -> dict[Path, Path]:
        """Return the files and links that the run made or changed, each with where its new content is."""
        return {}

    def word_inside(self, word: str) -> str:
        """Return an argument or a variable's value with any full path in it leading inside."""
        if os.path.isabs(word):
            return self._spelled_inside(word)
        option, equals, value = word.partition("=")
        if os.path.isabs(value):
            return option + equals + self._spelled_inside(value)
        return word

    def real_path(self, path: str) -> str:
        """Undo `path_inside`."""
        if self.prefix and Path(path).is_relative_to(self.prefix):
            return str(Path(Path(self.prefix).anchor, Path(path).relative_to(self.prefix)))
        return path

    def _spelled_inside(self, text: str) -> str:
        inside = self.path_inside(Path(text))
        return text if inside == Path(text) else str(inside)


def under(top: Path, path: Path) -> Path:
    """Return where a full path is in a tree that stands for the whole file system."""
    return top / path.relative_to(path.anchor)
