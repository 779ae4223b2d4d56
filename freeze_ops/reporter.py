"""How the build side speaks. It never prints; each front end says these things in its own way."""

from __future__ import annotations

import logging


class Reporter:
    """Sends messages to a logger. The command line and the freezers override its methods."""

    def __init__(self, logger: logging.Logger | None = None) -> None:
        self._log = logger or logging.getLogger("freeze_ops")

    def note(self, message: str) -> None:
        self._log.info("freeze-ops: %s", message)

    def warn(self, message: str) -> None:
        self._log.warning("freeze-ops: %s", message)

    def progress(self, done: int, total: int, label: str) -> None:
        """Say how far a round of compiles has come. `done` is 0 as the round starts."""
        self.note(f"[{done}/{total}] {label}")
