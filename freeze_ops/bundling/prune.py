"""The `prune` setting: leaving out, and stripping, what the integrations say that no app runs."""

from __future__ import annotations

import fnmatch
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from ..integrations import integration_classes
from ..toolchain import output_of


def is_unused(place: str) -> bool:
    """Return whether a file can be left out of a bundle."""
    for integration in integration_classes():
        if matches_any(place, integration.unused_files) and not matches_any(place, integration.kept_files):
            return True
    return False


def is_stripped(place: str) -> bool:
    """Return whether a library can do without its table of internal symbols."""
    return any(matches_any(place, integration.stripped_files) for integration in integration_classes())


def stripped_copy(place: str, source: Path, folder: Path) -> Path:
    """Return a copy in `folder` of a library without its table of internal symbols, or else `source` itself."""
    if not is_stripped(place):
        return source
    strip = shutil.which("strip")
    if strip is None:
        return source
    folder.mkdir(parents=True, exist_ok=True)
    output_of([strip, "--strip-unneeded", "-o", str(folder / source.name), str(source)])
    return folder / source.name


def matches_any(place: str, patterns: Iterable[str]) -> bool:
    """Return whether a place in a bundle matches a pattern, in which * covers slashes too."""
    with_slashes = place.replace(os.sep, "/")
    return any(fnmatch.fnmatchcase(with_slashes, pattern) for pattern in patterns)
