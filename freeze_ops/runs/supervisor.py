"""Running a process and all that it starts, to their end or to a time limit."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from ..reporter import Reporter
from ..toolchain import this_platform
from .streams import Capture, Reader

_INTERRUPTED = 130
_POLL_SECONDS = 0.5
# How long a process that outlives the app may take to end before the user is told of the wait.
_GRACE_SECONDS = 0.3
# What Python and PyInstaller's bootloader print for an exception that nothing caught.
_CRASH_SIGNS = ("Traceback (most recent call last):", "Failed to execute script")


class Job(NamedTuple):
    command: Sequence[str]
    folder: Path
    environment: Mapping[str, str]
    timeout: float | None
    # With none it is in the foreground. It then has our terminal and gets Ctrl-C, and we wait for its Python daemons.
    capture: Capture | None = None
    # Whether what it leaves running when it ends by itself may go on.
    may_leave_processes: bool = False
    # The name of a Python process of ours that lasts as long as any other of the job's, and is not waited for.
    helper_name: str = ""
    # Open files that the command names by their numbers.
    descriptors: Sequence[int] = ()


class Ending(NamedTuple):
    # None if it was stopped at the time limit.
    status: int | None
    # The end of what it printed on each stream, where that was captured.
    stdout: str = ""
    stderr: str = ""

    def __str__(self) -> str:
        if self.status is None:
            return "stopped at its timeout"
        if self.signal_name:
            return f"exit status {self.status} ({self.signal_name})"
        return f"exit status {self.status}"

    @property
    def signal_name(self) -> str:
        """The signal that ended it, or ""."""
        status = self.status or 0
        # Python reports a signal as a negative number, and bubblewrap as 128 more than its own.
        number = -status if status < 0 else status - 128
        if number in set(signal.Signals):
            return signal.Signals(number).name
        return ""

    @property
    def is_crash(self) -> bool:
        """Whether it ended by a signal or an uncaught exception, and not with a status of its own choice."""
        if not self.status:
            return False
        return bool(self.signal_name) or any(sign in self.tail for sign in _CRASH_SIGNS)

    @property
    def tail(self) -> str:
        return f"{self.stdout}\n{self.stderr}"

    def last_lines(self, count: int = 8) -> list[str]:
        lines = list(filter(str.strip, self.tail.splitlines()))
        return [f"  {line[:400]}" for line in lines[-count:]]


def run_job(job: Job, reporter: Reporter) -> Ending:
    """Run a job, and return how it ended."""
    with this_platform().adopting_orphans():
        return _Supervisor(job, reporter).run()


class _Supervisor:
    def __init__(self, job: Job, reporter: Reporter) -> None:
        self._job = job
        self._reporter = reporter
        self._deadline = time.monotonic() + (job.timeout or float("inf"))
        self._not_the_jobs = psutil.Process().children()
        self._seen: set[psutil.Process] = set()
        self._process = _start(job)

    def run(self) -> Ending:
        readers = self._start_readers()
        has_ended_by_itself = False
        try:
            status = self._wait_in_foreground() if self._job.capture is None else self._wait()
            has_ended_by_itself = self._process.poll() is not None and time.monotonic() < self._deadline
        finally:
            if not (has_ended_by_itself and self._job.may_leave_processes):
                self._kill_all()
        return Ending(status, *(reader.finish() for reader in readers))

    def _start_readers(self) -> list[Reader]:
        capture = self._job.capture
        if capture is None:
            return []
        assert self._process.stdout and self._process.stderr
        return [
            Reader(self._process.stdout, capture.stdout, capture.echo, is_stderr=False),
            Reader(self._process.stderr, capture.stderr, capture.echo, is_stderr=True),
        ]

    # Waiting.

    def _wait(self) -> int | None:
        """Return the first process's exit status, or None at the time limit."""
        while time.monotonic() < self._deadline:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return self._process.wait(timeout=self._look())
        return None

    def _wait_in_foreground(self) -> int | None:
        try:
            status = self._wait()
        except KeyboardInterrupt:  # the usual way to end a server or a long training run
            return self._wait_after_interrupt() or _INTERRUPTED
        with contextlib.suppress(KeyboardInterrupt):
            self._wait_for_daemons()
        return status

    def _wait_after_interrupt(self) -> int | None:
        """Give the app, which has had the Ctrl-C too, as long as it needs to save its work."""
        self._reporter.note("waiting for the app to end; press Ctrl-C again to stop it")
        try:
            return self._wait()
        except KeyboardInterrupt:
            self._reporter.note("stopping the app")
            return None

    def _wait_for_daemons(self) -> None:
        """Wait for Python processes that outlive the app, since they may still load something."""
        tell_at = time.monotonic() + _GRACE_SECONDS
        while time.monotonic() < self._deadline:
            daemons = list(filter(self._is_apps_python, self._living()))
            if not daemons:
                return
            if time.monotonic() > tell_at:
                tell_at = float("inf")
                self._reporter.note(f"waiting for the app's process {daemons[0].pid}; press Ctrl-C to stop waiting")
            time.sleep(self._look() / 5)

    def _look(self) -> float:
        """Look at the job's processes, and return how long to wait before the next look."""
        started = time.monotonic()
        self._living()
        pause = max(_POLL_SECONDS, 50 * (time.monotonic() - started))  # with many processes, less often
        return max(0, min(pause, self._deadline - time.monotonic()))

    # The job's processes.

    def _living(self) -> list[psutil.Process]:
        """Return those that still run.

        On Linux an orphan becomes our child, so none is missed. Elsewhere one is known once a look has seen it.
        """
        descendants = set(psutil.Process().children(recursive=True))
        for other in self._not_the_jobs:
            with contextlib.suppress(psutil.Error):
                descendants -= {other, *other.children(recursive=True)}
        self._seen = set(filter(self._is_alive, self._seen | descendants))
        return list(self._seen)

    def _is_alive(self, process: psutil.Process) -> bool:
        """Return whether a process still runs. Clear away an orphan that has ended, as init would."""
        with contextlib.suppress(psutil.Error):
            if process.status() != psutil.STATUS_ZOMBIE:
                return process.is_running()
            if process.pid != self._process.pid:
                process.wait(timeout=0)
        return False

    def _is_apps_python(self, process: psutil.Process) -> bool:
        try:
            is_this_python = os.path.realpath(process.exe()) == os.path.realpath(sys.executable)
            return is_this_python and process.name() != self._job.helper_name
        except psutil.Error:
            return False

    def _kill_all(self) -> None:
        out_of_reach: set[psutil.Process] = set()
        while living := set(self._living()) - out_of_reach:  # again and again, since one may start another meanwhile
            for process in living:
                try:
                    process.kill()
                except psutil.Error:  # it has ended, or has become another user's
                    out_of_reach.add(process)
            time.sleep(0.01)
        self._process.wait()


def _start(job: Job) -> subprocess.Popen[bytes]:
    if job.capture is None:
        return subprocess.Popen(job.command, cwd=job.folder, env=job.environment, pass_fds=job.descriptors)
    return subprocess.Popen(
        job.command,
        cwd=job.folder,
        env=job.environment,
        pass_fds=job.descriptors,
        stdin=None if job.capture.reads_our_stdin else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
