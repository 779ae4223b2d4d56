"""The channel from a running bundle back to `freeze-ops verify`."""

from __future__ import annotations

import contextlib
import json
import os

# Names a file that exists already. Nothing is written unless it is set.
REPORT_VARIABLE = "FREEZE_OPS_REPORT"


def send(status: str, op: str, detail: str) -> None:
    path = os.environ.get(REPORT_VARIABLE)
    if path:
        with contextlib.suppress(OSError):
            file = os.open(path, os.O_WRONLY | os.O_APPEND)
            os.write(file, json.dumps([status, op, detail]).encode() + b"\n")
            os.close(file)
