"""The archive beside the record. It holds generated code and caches, which nobody would want to review."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ..files import write_atomically
from ..pack import Archive, dump_archive, read_archive

_REMEDY = "Restore it from version control, or run `freeze-ops trace --fresh` on the app."


def generated_file(record: Path) -> Path:
    """Return the path of a record's archive."""
    return record.with_suffix(".zip")


def read_generated(record: Path) -> Archive:
    return read_archive(generated_file(record), _REMEDY)


def write_generated(record: Path, entries: Mapping[str, bytes]) -> None:
    """Replace a record's archive. With no entries it has none."""
    if entries:
        write_atomically(generated_file(record), dump_archive(entries))
    else:
        generated_file(record).unlink(missing_ok=True)
