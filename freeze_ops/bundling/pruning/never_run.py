"""Leaving out, and stripping, what the integrations say that no app runs."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ...cache import Cache, key_of
from ...files import file_digest
from ...integrations import Kind, integration_classes
from ...toolchain import output_of
from ..inventory import Inventory, matches_any
from .choice import Choice


def drop_what_no_app_runs(inventory: Inventory, choice: Choice | None) -> None:
    """Drop it, other than a library that a traced run opened, and mark what is to be stripped."""
    for entry in list(inventory.files.values()):
        if choice is not None and entry.path is not None and choice.is_named(entry.path):
            continue
        if is_unused(entry.name) and entry.kind is not Kind.OPENED_LIBRARY:
            inventory.drop(entry.name, "prune: no app runs it")
        elif is_stripped(entry.name) and entry.kind is not Kind.LINK:
            inventory.add(entry._replace(is_stripped=True))


def is_unused(place: str) -> bool:
    """Return whether a file can be left out of a bundle."""
    for integration in integration_classes():
        if matches_any(place, integration.unused_files) and not matches_any(place, integration.kept_files):
            return True
    return False


def is_stripped(place: str) -> bool:
    """Return whether a library can do without its table of internal symbols."""
    return any(matches_any(place, integration.stripped_files) for integration in integration_classes())


def stripped_copy(source: Path) -> Path:
    """Return the cache's copy of a library without its table of internal symbols, or else `source` itself."""
    strip = shutil.which("strip")
    if strip is None:
        return source
    cache = Cache()
    status = source.stat()
    key = key_of(source.resolve(), status.st_size, status.st_mtime_ns, status.st_ino, file_digest(strip))
    folder = cache.folder / "stripped" / key
    with cache.lock(key):
        if not (folder / source.name).is_file():
            with cache.workspace() as workspace:
                output_of([strip, "--strip-unneeded", "-o", str(workspace / source.name), str(source)])
                folder.mkdir(parents=True, exist_ok=True)
                os.replace(workspace / source.name, folder / source.name)
        os.utime(folder)
    return folder / source.name


def strip_in_place(path: Path) -> None:
    """Strip a library that is already in the bundle."""
    strip = shutil.which("strip")
    if strip is not None:
        output_of([strip, "--strip-unneeded", str(path)])
