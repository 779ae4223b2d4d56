"""A line of what `verify` reports."""

from __future__ import annotations

from typing import NamedTuple


class Finding(NamedTuple):
    # "loaded", "skipped", "ran" or "failed".
    status: str
    # An op's full name, a run's name or the executable's.
    subject: str
    detail: str

    @property
    def is_failure(self) -> bool:
        return self.status == "failed"
