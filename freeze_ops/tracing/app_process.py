"""Running the traced app, and waiting for it and for the processes that it leaves behind."""

from __future__ import annotations

import subprocess
import time
from collections.abc import Mapping

from ..reporter import Reporter
from ..toolchain import this_platform
from .journal import mapped_binaries, traced_pids
from .launch import Launch
from .task import TASK_VARIABLE

INTERRUPTED = 130
_POLL_SECONDS = 0.5
# How long a process that outlives the app may take to show itself, or to end before the user is told of the wait.
_GRACE_SECONDS = 0.3


class AppProcess:
    def __init__(self, launch: Launch, reporter: Reporter) -> None:
        # The binaries that were seen in the app's processes while they ran.
        self.mapped: set[str] = set()
        self.has_timed_out = False
        self._launch = launch
        self._reporter = reporter
        self._deadline = float("inf")
        self._ended: set[int] = set()

    def run(self, variables: Mapping[str, str], timeout: float | None) -> int:
        """Run the app with these variables too, and return its exit status."""
        environment = self._launch.environment(variables)
        marker = f"{TASK_VARIABLE}={environment[TASK_VARIABLE]}"
        if timeout is not None:
            self._deadline = time.monotonic() + timeout
        with subprocess.Popen(self._launch.command(), cwd=self._launch.folder, env=environment) as app:
            try:
                self._wait(app)
            except KeyboardInterrupt:  # the usual way to end a server or a long training run
                return self._wait_after_interrupt(app, marker)
            if self.has_timed_out:
                self._end(app, marker)
            else:
                self._wait_for_daemons(marker)
            return app.wait()

    def _wait(self, app: subprocess.Popen[bytes]) -> None:
        while time.monotonic() < self._deadline:
            try:
                app.wait(timeout=self._look_at_processes())
            except subprocess.TimeoutExpired:
                continue
            return
        self.has_timed_out = True

    def _wait_after_interrupt(self, app: subprocess.Popen[bytes], marker: str) -> int:
        """Give the app, which has had the Ctrl-C too, as long as it needs to save its work."""
        self._reporter.note("waiting for the app to end; press Ctrl-C again to stop it")
        try:
            self._wait(app)
        except KeyboardInterrupt:
            self._reporter.note("stopping the app")
        if app.poll() is None:
            self._end(app, marker)
        return app.wait() or INTERRUPTED

    def _wait_for_daemons(self, marker: str) -> None:
        """Wait for Python processes that outlive the app, since they may still load something."""
        platform = this_platform()
        tell_at = time.monotonic() + _GRACE_SECONDS
        try:
            while pids := list(filter(platform.runs_this_python, platform.processes_with(marker))):
                if time.monotonic() > self._deadline:
                    platform.kill_processes_with(marker)
                if time.monotonic() > tell_at:
                    tell_at = float("inf")
                    self._reporter.note(f"waiting for the app's process {pids[0]}; press Ctrl-C to leave it running")
                time.sleep(self._look_at_processes() / 5)
        except KeyboardInterrupt:
            return

    def _look_at_processes(self) -> float:
        """Note the binaries in each process, and return how long to wait before the next look."""
        started = time.monotonic()
        for pid in set(traced_pids(self._launch.spool)) - self._ended:
            binaries = mapped_binaries(pid)
            self.mapped |= binaries
            if not binaries:
                self._ended.add(pid)
        return max(_POLL_SECONDS, 50 * (time.monotonic() - started))  # with many processes, less often

    def _end(self, app: subprocess.Popen[bytes], marker: str) -> None:
        app.kill()
        this_platform().kill_processes_with(marker)
