"""Reading what a run prints, in bounded memory however much that is."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import IO, NamedTuple

_TAIL_BYTES = 64 << 10
# A longer line is compared in pieces of this size.
MOST_LINE_BYTES = 1 << 20
_COMPLAINT = re.compile(rb"(?i)warn|error|exception|fail|falling back")
_MOST_COMPLAINTS = 1000

# Is given each piece of output as it arrives, and whether that is from standard error.
Echo = Callable[[bytes, bool], None]


def echo_to_our_streams(piece: bytes, is_stderr: bool) -> None:
    stream = sys.stderr if is_stderr else sys.stdout
    stream.buffer.write(piece)
    stream.buffer.flush()


class Listener(NamedTuple):
    """What to do with one of a process's streams."""

    # The lines to keep, if any, and the file to keep them in.
    pattern: re.Pattern[str] | None = None
    file: Path = Path(os.devnull)


class Capture(NamedTuple):
    """What to do with all that a process prints."""

    stdout: Listener = Listener()
    stderr: Listener = Listener()
    echo: Echo | None = None
    reads_our_stdin: bool = False


class Reader:
    """Reads a stream in a thread. It keeps the chosen lines in a file, and only the stream's end in memory."""

    def __init__(self, stream: IO[bytes], listener: Listener, echo: Echo | None, *, is_stderr: bool) -> None:
        self._stream = stream
        self._listener = listener
        self._echo = echo
        self._is_stderr = is_stderr
        self._tail = b""
        # The lines that tell of an error or a warning, each once.
        self.complaints: dict[str, None] = {}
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
            if self._listener.pattern is None and not self._is_stderr:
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
        if self._is_stderr and len(self.complaints) < _MOST_COMPLAINTS and _COMPLAINT.search(line, 0, 1000):
            self.complaints[line[:1000].decode(errors="replace").rstrip()] = None
        if self._listener.pattern is None:
            return
        for start in range(0, len(line) or 1, MOST_LINE_BYTES):
            # A progress bar ends its lines with a carriage return alone.
            for part in line[start : start + MOST_LINE_BYTES].removesuffix(b"\r").split(b"\r"):
                if self._listener.pattern.search(part.decode(errors="replace")):
                    kept.write(part + b"\n")
