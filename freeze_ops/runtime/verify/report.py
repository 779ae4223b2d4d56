"""The channel from a running bundle back to `freeze-ops verify`."""

from __future__ import annotations

import contextlib
import json
import os

# Names a file that exists already. Nothing is written unless it is set.
REPORT_VARIABLE = "FREEZE_OPS_REPORT"
# It is set for the plain app that a bundle is compared with, and keeps a wheel of ops from starting.
PLAIN_VARIABLE = "FREEZE_OPS_PLAIN"


def send(status: str, subject: str, detail: str) -> None:
    """Add a line of JSON to the report, in one write, since several processes may share it."""
    path = os.environ.get(REPORT_VARIABLE)
    if not path:
        return
    line = json.dumps([status, subject, detail]) + "\n"
    with contextlib.suppress(OSError):
        file = os.open(path, os.O_WRONLY | os.O_APPEND)
        os.write(file, line.encode())
        os.close(file)
