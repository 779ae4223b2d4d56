"""The models that a run took from a cache. docs/reference/formats.md describes the fields."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ..pack import check_inside


@dataclass(frozen=True)
class ModelFile:
    # From the model's folder.
    path: str
    size: int
    # "" for a file that lay in the cache, and that no run read.
    sha256: str = ""

    def __post_init__(self) -> None:
        check_inside(self.path)


@dataclass(frozen=True)
class Model:
    # The name of a row in the table of caches.
    cache: str
    name: str
    # The commit, where the cache has those, and the branches and tags that led to it.
    revision: str = ""
    refs: tuple[str, ...] = ()
    licence: str = ""
    files: tuple[ModelFile, ...] = ()
    # What its hub says of it, which libraries ask as they load it. The first is all its files, if that is known.
    files_on_hub: tuple[str, ...] = ()
    task: str = ""
    library: str = ""
    tags: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for path in (self.name, *filter(None, [self.revision])):
            check_inside(path)

    @property
    def used_files(self) -> list[ModelFile]:
        return [file for file in self.files if file.sha256]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.used_files)

    def __str__(self) -> str:
        return f"{self.name} ({self.size / 1e6:,.1f} MB, licence: {self.licence or 'not stated'})"


def merge_models(models: Iterable[Model]) -> tuple[Model, ...]:
    """Return each revision of each model once, with the files of all. Where two disagree, the later one holds."""
    merged: dict[tuple[str, str, str], Model] = {}
    for model in models:
        key = (model.cache, model.name, model.revision)
        earlier = merged.get(key, model)
        files = {file.path: file for file in (*earlier.files, *model.files, *earlier.used_files, *model.used_files)}
        better_known = model if model.files_on_hub or not earlier.files_on_hub else earlier
        refs = tuple(sorted({*earlier.refs, *model.refs}))
        merged[key] = replace(better_known, refs=refs, files=tuple(files[path] for path in sorted(files)))
    return tuple(merged[key] for key in sorted(merged))
