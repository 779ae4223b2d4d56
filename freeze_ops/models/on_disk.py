"""Finding a recorded model's files on this machine, and checking that they are the ones that were traced."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..cache import Cache, key_of
from ..errors import BuildError
from ..files import changed_ns, file_digest
from ..record import Model
from ..reporter import Reporter
from .base import ModelCache

# A file that changed more recently could change again, and keep the same times.
_SETTLED_NS = 2_000_000_000


def digest_of(path: Path) -> str:
    """Return a file's SHA-256. It is read again only once it has changed, since it may have many gigabytes."""
    status = path.stat()
    key = key_of("digest", path.resolve(), status.st_size, status.st_mtime_ns, status.st_ino, changed_ns(status))
    cache = Cache()
    digest = cache.recall(key)
    if digest is None:
        is_settled = time.time_ns() - changed_ns(status) > _SETTLED_NS
        digest = file_digest(path)
        if digest and is_settled:
            with contextlib.suppress(OSError):
                cache.remember(key, digest)
    return str(digest)


def remember_folder(model: Model, folder: Path) -> None:
    """Note where a trace found a model. An app may choose its own cache, and the record holds no such path."""
    with contextlib.suppress(OSError):
        Cache().remember(_folder_key(model), str(folder))


def files_of(
    model: Model, cache: ModelCache, variable_sets: Sequence[Mapping[str, str]], reporter: Reporter
) -> dict[str, Path]:
    """Return where each used file of a model is, fetching those that are nowhere.

    The cache is looked for by each set of variables. The first is the one to fetch with.
    """
    folders = [cache.folder(variables) / cache.place_of(model) for variables in variable_sets]
    folders += map(Path, filter(None, [Cache().recall(_folder_key(model))]))
    lacking = [file.path for file in model.used_files if not _copies_of(file.path, folders)]
    if lacking:
        reporter.note(f"fetching the model {model}")
        cache.fetch(model, lacking, variable_sets[0])

    files = {}
    for file in model.used_files:
        copies = _copies_of(file.path, folders)
        same = (copy for copy in copies if copy.stat().st_size == file.size and digest_of(copy) == file.sha256)
        copy = next(same, None)
        if copy is None:
            changed = copies[0].resolve() if copies else folders[0] / file.path
            raise BuildError(
                f"{file.path} of the model {model.name} has changed since the app was traced.\n"
                f"To ship the traced one, delete {changed} and build again. "
                "To ship this one, run `freeze-ops trace --fresh`."
            )
        files[file.path] = copy.resolve()
    return files


def _copies_of(path: str, folders: list[Path]) -> list[Path]:
    return [folder / path for folder in folders if (folder / path).is_file()]


def _folder_key(model: Model) -> str:
    return key_of("model folder", model.cache, model.name, model.revision)
