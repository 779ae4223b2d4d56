"""Sorting out the models that a run took from a cache, so that their files are not taken for anything else."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from .. import private
from ..models import MODEL_CACHES, Found, ModelCache, digest_of, remember_folder
from ..pack import is_inside
from ..record import Model, ModelFile
from .events import Events, Imported, Listed, Mapped, OpenedBinary, Probed, Read, Searched, Tested, TooMany

# The kinds of event that mean that a file's content was used, and those that mean less.
_READING = (Read, Imported, Probed, Mapped, OpenedBinary)
_LOOKING = (Tested, Listed, Searched)
# A smaller file of a model counts as used, so that the bundle's folder lists and reads as the cache's does.
_SMALL_BYTES = 1_000_000


class UsedModels:
    def __init__(self, variables: Mapping[str, str], written: Mapping[Path, Path]) -> None:
        """`variables` are the run's, and `written` has where each file that it wrote in a shelter now is."""
        self._variables = variables
        self._written = written
        # What was read of each model, by its cache, itself and its folder.
        self._read: dict[tuple[ModelCache, Model, Path], set[str]] = {}

    def take_from(self, events: Events, is_something_else: Callable[[Path], bool]) -> tuple[Model, ...]:
        """Remove all that concerns the caches from `events`, and return the models."""
        for kind in (*_READING, *_LOOKING):
            for event in list(events[kind]):
                if self._take(Path(event.path), kind in _READING, is_something_else):
                    events.explain(event)
        too_many = [Path(event.path) for event in events[TooMany] if isinstance(event.last, Read)]
        return tuple(self._described(*key, too_many) for key in sorted(self._read, key=str))

    def _take(self, path: Path, is_read: bool, is_something_else: Callable[[Path], bool]) -> bool:
        for cache in MODEL_CACHES:
            found = cache.recognise(path, self._variables)
            if (found or cache.is_housekeeping(path, self._variables)) and not is_something_else(path):
                for each in found if is_read else ():
                    self._note(cache, each)
                return True
        return False

    def _note(self, cache: ModelCache, found: Found) -> None:
        if self._now_at(found.folder / found.path).is_file():
            self._read.setdefault((cache, found.model, found.folder), set()).add(found.path)

    def _described(self, cache: ModelCache, model: Model, folder: Path, too_many: list[Path]) -> Model:
        read = self._read[cache, model, folder]
        # A download into a sheltered folder is in the shelter.
        some_file = min(read)
        now_in = self._now_at(folder / some_file).parents[some_file.count("/")]
        is_uncounted = any(map(folder.is_relative_to, too_many))

        files = []
        for path, is_used in sorted(cache.files_in(model, now_in, read).items()):
            file = self._now_at(folder / path)
            if is_inside(path) and not private.is_hub_token(path, file):
                size = file.stat().st_size
                counts = is_used or is_uncounted or size < _SMALL_BYTES
                files.append(ModelFile(path, size, digest_of(file) if counts else ""))
        model = replace(model, files=tuple(files))
        remember_folder(model, folder)
        return cache.describe(model, now_in, self._variables)

    def _now_at(self, path: Path) -> Path:
        return self._written.get(path, path)
