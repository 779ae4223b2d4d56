"""Remembering what `verify` said of a bundle's very bytes. The notes are in the cache, and so never ship."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..cache import Cache, key_of
from .verdict import Verdict

PROVEN, PASSED, FAILED = "proven", "passed", "failed"


class Note(NamedTuple):
    """What the last verification of one program found."""

    status: str
    # Whether it did all the declared runs, and not only a single one or an emulated one.
    is_whole: bool
    verdict: str


def leave_note(path: Path, contents: dict[str, str], programs: Sequence[str], verdict: Verdict, is_whole: bool) -> None:
    """`contents` are the digests of the bundle's files."""
    status = PROVEN if verdict.is_proven else PASSED
    if verdict.has_failed:
        status = FAILED
    notes = notes_on(contents)
    for program in programs:
        if is_whole or status == FAILED or program not in notes or not notes[program].is_whole:
            notes[program] = Note(status, is_whole, str(verdict))
    with contextlib.suppress(OSError):  # a cache that cannot be written must not cost the proof
        Cache().remember(key_of("proof", contents), notes)
    note_place(path, contents)


def note_place(path: Path, contents: dict[str, str]) -> None:
    """Remember that the bundle which was verified is at this path."""
    with contextlib.suppress(OSError):
        Cache().remember(key_of("proof at", path.resolve()), key_of(contents))


def notes_on(contents: dict[str, str]) -> dict[str, Note]:
    """Return the note on each program of a bundle that has these files, by its name."""
    remembered = Cache().recall(key_of("proof", contents)) or {}
    return {program: Note(*note) for program, note in remembered.items()}


def was_another_verified_at(path: Path, contents: dict[str, str]) -> bool:
    return Cache().recall(key_of("proof at", path.resolve())) not in (None, key_of(contents))
