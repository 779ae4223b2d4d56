"""What the build side must know about a cache of models."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..record import Model


class Found(NamedTuple):
    """A file of a model, as a cache has it."""

    # With only what the file's path tells.
    model: Model
    # The model's folder, and the file's path from there.
    folder: Path
    path: str


class ModelCache:
    # The name by which a record knows it, which is also that of its module in runtime/models/.
    name = ""
    # Its name in messages.
    title = ""
    # The variables that move it, and how the names start of all that its client goes by.
    folder_variables: tuple[str, ...] = ()
    variable_prefixes: tuple[str, ...] = ()
    # The domains that its client downloads from.
    domains: tuple[str, ...] = ()

    def folder(self, variables: Mapping[str, str]) -> Path:
        """Return where it is for a process with these variables."""
        raise NotImplementedError

    def recognise(self, path: Path, variables: Mapping[str, str]) -> list[Found]:
        """Return the files of models that a path is, for a process with these variables."""
        raise NotImplementedError

    def is_housekeeping(self, path: Path, variables: Mapping[str, str]) -> bool:
        """Return whether its client uses a path for itself, as it does a lock or a token."""
        raise NotImplementedError

    def place_of(self, model: Model) -> str:
        """Return a model's folder, from the cache's own."""
        raise NotImplementedError

    def files_in(self, model: Model, folder: Path, read: set[str]) -> dict[str, bool]:
        """Return the files to record of a model, each with whether it counts as used. A run has read some."""
        raise NotImplementedError

    def describe(self, model: Model, folder: Path, variables: Mapping[str, str]) -> Model:
        """Return a model with its licence, and whatever else its files do not say."""
        raise NotImplementedError

    def is_called(self, model: Model, name: str) -> bool:
        """Return whether a name in `include-models` means this model."""
        return name.lower() == model.name.lower()

    def fetch(self, model: Model, paths: Sequence[str], variables: Mapping[str, str]) -> None:
        """Download some of a model's files into the cache, or raise BuildError that says how to."""
        raise NotImplementedError


def folder_from(variables: Mapping[str, str], name: str, default: str | Path) -> Path:
    """Return the folder that a variable names, as the libraries read it."""
    text = os.path.expandvars(variables.get(name) or default)
    if text.startswith("~/") and variables.get("HOME"):
        text = variables["HOME"] + text.removeprefix("~")
    return Path(os.path.abspath(os.path.expanduser(text)))


def files_under(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return sorted(path.relative_to(folder).as_posix() for path in paths)
