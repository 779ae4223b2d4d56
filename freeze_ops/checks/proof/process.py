"""Running a process tree to its end or to a time limit, in bounded memory however much it prints."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from ...toolchain import this_platform

# Every process of a run has this, which finds those that have left its session.
_MARKER_VARIABLE = "FREEZE_OPS_RUN"
_TAIL_BYTES = 64 << 10
# A longer line is compared in pieces of this size.
MOST_LINE_BYTES = 1 << 20

# Is given each piece of output as it arrives, and whether that is from standard error.
Echo = Callable[[bytes, bool], None]


class Ending(NamedTuple):
    # None if it was stopped at the time limit.
    status: int | None
    # The end of what it printed: standard output's, and then standard error's.
    tail: str

    def __str__(self) -> str:
        if self.status is None:
            return "stopped at its timeout"
        # Python reports a signal as a negative number, and bubblewrap as 128 more than its own.
        number = -self.status if self.status < 0 else self.status - 128
        if number in set(signal.Signals):
            return f"exit status {self.status} ({signal.Signals(number).name})"
        return f"exit status {self.status}"

    def last_lines(self, count: int = 8) -> list[str]:
        lines = list(filter(str.strip, self.tail.splitlines()))
        return [f"  {line[:400]}" for line in lines[-count:]]


class Listener(NamedTuple):
    """What to do with one of a process's streams."""

    # The lines to keep, if any, and the file to keep them in.
    pattern: re.Pattern[str] | None = None
    file: Path = Path(os.devnull)


class Job(NamedTuple):
    command: Sequence[str]
    folder: Path
    environment: Mapping[str, str]
    timeout: float | None
    # For standard output and standard error.
    listeners: tuple[Listener, Listener] = (Listener(), Listener())
    echo: Echo | None = None
    reads_our_stdin: bool = False


def run_job(job: Job) -> Ending:
    """Run a job. However that ends, none of its processes is left."""
    marker = os.urandom(8).hex()
    process = subprocess.Popen(
        job.command,
        cwd=job.folder,
        env={**job.environment, _MARKER_VARIABLE: marker},
        stdin=None if job.reads_our_stdin else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    assert process.stdout and process.stderr
    readers = [
        _Reader(process.stdout, job.listeners[0], job.echo, is_stderr=False),
        _Reader(process.stderr, job.listeners[1], job.echo, is_stderr=True),
    ]
    try:
        status = process.wait(job.timeout)
    except subprocess.TimeoutExpired:
        status = None
    finally:
        this_platform().kill_tree(process)
        this_platform().kill_processes_with(f"{_MARKER_VARIABLE}={marker}")
        process.wait()
    return Ending(status, "\n".join(reader.finish() for reader in readers))


class _Reader:
    """Reads a stream in a thread. It keeps the chosen lines in a file, and only the stream's end in memory."""

    def __init__(self, stream: IO[bytes], listener: Listener, echo: Echo | None, *, is_stderr: bool) -> None:
        self._stream = stream
        self._listener = listener
        self._echo = echo
        self._is_stderr = is_stderr
        self._tail = b""
        self._error: OSError | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def finish(self) -> str:
        """Wait for the stream to end, and return its last text."""
        self._thread.join(timeout=30)  # a process that we could not find may hold it open
        if self._error is not None:
            raise self._error
        return self._tail.decode(errors="replace")

    def _run(self) -> None:
        try:
            with self._stream, open(self._listener.file, "wb") as kept:
                self._read_into(kept)
        except OSError as error:
            self._error = error

    def _read_into(self, kept: IO[bytes]) -> None:
        unfinished = b""
        while piece := os.read(self._stream.fileno(), 1 << 16):
            self._tail = (self._tail + piece)[-_TAIL_BYTES:]
            if self._echo is not None:
                with contextlib.suppress(BrokenPipeError):
                    self._echo(piece, self._is_stderr)
            if self._listener.pattern is None:
                continue
            *lines, unfinished = (unfinished + piece).split(b"\n")
            for line in lines:
                self._keep(line, kept)
            while len(unfinished) > MOST_LINE_BYTES:
                self._keep(unfinished[:MOST_LINE_BYTES], kept)
                unfinished = unfinished[MOST_LINE_BYTES:]
        if unfinished:
            self._keep(unfinished, kept)

    def _keep(self, line: bytes, kept: IO[bytes]) -> None:
        assert self._listener.pattern is not None
        for start in range(0, len(line) or 1, MOST_LINE_BYTES):
            # A progress bar ends its lines with a carriage return alone.
            for part in line[start : start + MOST_LINE_BYTES].removesuffix(b"\r").split(b"\r"):
                if self._listener.pattern.search(part.decode(errors="replace")):
                    kept.write(part + b"\n")
