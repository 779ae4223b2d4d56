"""How the build side speaks. It never prints; each front end says these things in its own way."""

from __future__ import annotations

import logging


class Reporter:
    def __init__(self, logger: logging.Logger | None = None) -> None:
        self._log = logger or logging.getLogger("freeze_ops")

    def note(self, message: str) -> None:
        self._log.info("freeze-ops: %s", message)

    def warn(self, message: str) -> None:
        self._log.warning("freeze-ops: %s", message)

    def progress(self, done: int, total: int, label: str) -> None:
        """Called with done = 0 as a round of compiles starts, and after each."""
        self.note(f"[{done}/{total}] {label}")
