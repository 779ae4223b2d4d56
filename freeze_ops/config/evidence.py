"""Reading a project's record as its settings now stand."""

from __future__ import annotations

from ..record import Evidence, Record, read_record
from .project import PYPROJECT, TRACE_RECORD
from .settings import Settings


def current_record(settings: Settings) -> Record:
    """Return a project's record, without the runs that are no longer declared."""
    record = read_record(settings.root / TRACE_RECORD)
    if not (settings.folder / PYPROJECT).is_file():  # as where only the app and its record were copied
        return record
    return record.with_only_declared([run.name for run in settings.runs])


def traced_evidence(settings: Settings) -> Evidence:
    """Return all that a project's traced runs used."""
    return current_record(settings).evidence()
