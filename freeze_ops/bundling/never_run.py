"""The files that the integrations say no app runs, and the libraries that can be stripped."""

from __future__ import annotations

import functools

from ..integrations import integration_classes
from .inventory import matches_any


def is_never_run(place: str) -> bool:
    """Return whether an integration says that no app needs a file."""
    unused, kept = _never_run_patterns()
    return matches_any(place, unused) and not matches_any(place, kept)


def is_stripped(place: str) -> bool:
    """Return whether a library can do without its table of internal symbols."""
    return any(matches_any(place, integration.stripped_files) for integration in integration_classes())


@functools.cache
def _never_run_patterns() -> tuple[tuple[str, ...], tuple[str, ...]]:
    unused: tuple[str, ...] = ("*/lib*.a",)
    kept: tuple[str, ...] = ()
    for integration in integration_classes():
        unused += integration.unused_files
        kept += integration.kept_files
    return unused, kept
