"""Running the traced app, and waiting for it and for the processes that it leaves behind."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..cache import cache_folder
from .journal import mapped_binaries, traced_pids
from .task import TASK_VARIABLE, Task, traced_environment

INTERRUPTED = 130
_POLL_SECONDS = 0.5


class AppProcess:
    def __init__(self, task: Task) -> None:
        # The binaries that were seen in the app's processes while they ran.
        self.mapped: set[str] = set()
        self._task = task

    def run(self, command: Sequence[str], variables: Mapping[str, str]) -> int:
        """Run what would follow `python`, and return its exit status."""
        environment = traced_environment({**os.environ, **variables, TASK_VARIABLE: json.dumps(self._task)})
        environment["FREEZE_OPS_CACHE"] = str(cache_folder())  # the app may change HOME or its folder
        with subprocess.Popen([sys.executable, *command], env=environment) as app:
            try:
                return self._wait(app)
            except KeyboardInterrupt:  # the usual way to end a server or a long training run
                try:
                    return app.wait(timeout=3) or INTERRUPTED
                except (subprocess.TimeoutExpired, KeyboardInterrupt):
                    app.terminate()
                    return app.wait() or INTERRUPTED

    def _wait(self, app: subprocess.Popen[bytes]) -> int:
        ended: set[int] = set()
        while True:
            started = time.monotonic()
            for pid in set(traced_pids(Path(self._task.spool))) - ended:
                binaries = mapped_binaries(pid)
                self.mapped |= binaries
                if not binaries:
                    ended.add(pid)
            try:  # with many processes, less often
                return app.wait(timeout=max(_POLL_SECONDS, 50 * (time.monotonic() - started)))
            except subprocess.TimeoutExpired:
                continue
