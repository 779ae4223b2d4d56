"""How a freeze speaks: in PyInstaller's log, and as data to `freeze-ops build` where that has started it."""

from __future__ import annotations

import contextlib
import json
import threading
from collections.abc import Iterator
from typing import TextIO

from PyInstaller import log

from ...errors import FreezeOpsError
from ...reporter import Reporter


class FreezeEnded(SystemExit):
    """Ends PyInstaller with a message of ours, and no traceback."""

    def __init__(self, message: str) -> None:
        super().__init__(f"ERROR: freeze-ops: {message}")
        self.message = message


@contextlib.contextmanager
def errors_end_the_build() -> Iterator[None]:
    try:
        yield
    except (FreezeOpsError, OSError) as error:
        raise FreezeEnded(str(error)) from None


class _FreezeReporter(Reporter):
    # Takes a line of JSON for each message: its kind, and its content.
    channel: TextIO | None = None
    _lock = threading.Lock()

    def note(self, message: str) -> None:
        super().note(message)
        self.send("note", message)

    def warn(self, message: str) -> None:
        super().warn(message)
        self.send("warning", message)

    def send(self, kind: str, content: object) -> None:
        if self.channel is not None:
            with self._lock:
                print(json.dumps([kind, content]), file=self.channel, flush=True)


REPORTER = _FreezeReporter(log.getLogger(__name__))
