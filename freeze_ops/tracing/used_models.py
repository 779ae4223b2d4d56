"""Sorting out the models that a run took from a cache, so that their files are not taken for anything else."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from .. import private
from ..models import MODEL_CACHES, Found, ModelCache, digest_of, remember_folder
from ..pack import is_inside
from ..record import Model, ModelFile
from .journal import EXPLAINED, LISTED, MANY, MAPPED, MODULE, OPENED_BINARY, PROBED, READ, SEARCHED, TESTED, Entries

# Where each kind of entry has its path, and whether it means that the file's content was used.
_PATHS = {
    READ: (0, True),
    MODULE: (1, True),
    PROBED: (1, True),
    MAPPED: (0, True),
    OPENED_BINARY: (0, True),
    TESTED: (0, False),
    LISTED: (0, False),
    SEARCHED: (0, False),
}


class UsedModels:
    def __init__(self, variables: Mapping[str, str], written: Mapping[Path, Path]) -> None:
        """`variables` are the run's, and `written` has where each file that it wrote in a shelter now is."""
        self._variables = variables
        self._written = written
        # What was read of each model, by its cache, itself and its folder.
        self._read: dict[tuple[ModelCache, Model, Path], set[str]] = {}

    def take_from(self, entries: Entries, is_something_else: Callable[[Path], bool]) -> tuple[Model, ...]:
        """Remove all that concerns the caches from `entries`, and return the models."""
        for kind, (position, is_read) in _PATHS.items():
            for entry in list(entries[kind]):
                if self._take(Path(entry[position]), is_read, is_something_else):
                    entries[kind].remove(entry)
                    entries[EXPLAINED].add((entry[position],))
        too_many = [Path(folder) for folder, kind, _ in entries[MANY] if kind == READ]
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
                files.append(ModelFile(path, file.stat().st_size, digest_of(file) if is_used or is_uncounted else ""))
        model = replace(model, files=tuple(files))
        remember_folder(model, folder)
        return cache.describe(model, now_in, self._variables)

    def _now_at(self, path: Path) -> Path:
        return self._written.get(path, path)
