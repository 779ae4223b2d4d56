"""Answering a library's request for a bundled model from the bundle. There is a module for each kind of cache."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ...errors import FreezeOpsError
from .. import imports
from ..verify import report

# What an answer returns to leave a call to the library, with its arguments as they then are.
CALL_THE_LIBRARY = object()


class BundledModel(NamedTuple):
    cache: str
    name: str
    folder: str
    revision: str
    refs: Sequence[str]
    # The size and the SHA-256 of each file that the bundle has.
    sizes: Mapping[str, int]
    digests: Mapping[str, str]
    # The large files that lay in the cache, and that no run read.
    unread: Sequence[str]
    files_on_hub: Sequence[str]
    # More that its hub says of it.
    facts: Mapping[str, Any]

    def file(self, path: str) -> str:
        """Return where one of its files is, or raise an error if the bundle has lost that."""
        file = os.path.join(self.folder, *path.split("/"))
        if not os.path.isfile(file) or os.path.getsize(file) != self.sizes[path]:
            report.send("missed", f"the model {self.name}", f"its file {path} is missing from the bundle, or damaged.")
            raise FreezeOpsError(f"{file}, of the model {self.name}, is missing or damaged.\nInstall the app again.")
        return file

    def whole_folder(self) -> str:
        for path in self.sizes:
            self.file(path)
        return self.folder


def serve_models(bundle: str, models: Sequence[Mapping[str, Any]]) -> None:
    by_cache: dict[str, list[BundledModel]] = {}
    for fields in map(dict, models):
        folder = os.path.join(bundle, *fields.pop("place").split("/"))
        by_cache.setdefault(fields["cache"], []).append(BundledModel(folder=folder, **fields))
    for cache, bundled in by_cache.items():
        imports.by_name(f"{__name__}.{cache}").serve(bundled)


def answer_first(owner: Any, name: str, answer: Callable[[dict[str, Any]], Any]) -> None:
    """Put an answer in front of a library's function, if this release has it. It is given the arguments by name."""
    real = getattr(owner, name, None)
    if real is None:
        return
    parameters = inspect.signature(real).parameters.values()
    positional = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]

    @functools.wraps(real)
    def answer_or_call(*args: Any, **kwargs: Any) -> Any:
        given = {**dict(zip(positional, args, strict=False)), **kwargs}
        result = answer(given)
        if result is not CALL_THE_LIBRARY:
            return result
        leading = [given.pop(each) for each in positional[: len(args)]]
        return real(*leading, *args[len(positional) :], **given)

    setattr(owner, name, answer_or_call)
