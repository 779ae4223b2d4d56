"""What traced processes write down as they run, for observe.py to read afterwards.

Each line is added at once, so that a process that is killed, or ends with os._exit, loses nothing.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

# Each kind of entry, with what follows it on its line.
MODULE = "module"  # its name, and its file or, for a namespace package, one of its folders
PROBED = "probed"  # the same, for a module that was only asked about
NOT_FOUND = "not found"  # the name of a module that was looked for
READ = "read"  # a path, and the relative path that it was opened by, if it was
TESTED = "tested"  # a path
LISTED = "listed"  # a path
SEARCHED = "searched"  # a folder that was listed only to find the modules in it
WROTE = "wrote"  # a path
MADE = "made"  # a folder that was made, or made sure of
READ_MANY = "read many"  # a folder whose files are no longer being noted, and "relative" if they were opened so
DISTRIBUTION = "distribution"  # a name
ENTRY_POINT = "entry point"  # the name of its module
MAPPED = "mapped"  # the path of a binary in the process
OPENED_BINARY = "opened binary"  # a path, and the package that asked for it
COMPILED = "compiled"  # the file that a compiler was to make, the package that ran it, and the sources
KEPT = "kept"  # a name in the archive beside the record, and the file that has its content
WARNING = "warning"  # a message
PROBLEM = "problem"  # a message about something that freeze-ops could not handle

_SUFFIX = ".journal"

Entries = defaultdict[str, set[tuple[str, ...]]]


class Journal:
    """One process's journal. After a fork the child writes one of its own."""

    def __init__(self, spool: str) -> None:
        self._spool = spool
        self._written: set[tuple[str, ...]] = set()
        # While this says so, entries are held back, and count only if they are released.
        self.is_holding: Callable[[], bool] = bool
        self.held: set[tuple[str, ...]] = set()

    def has(self, *entry: str) -> bool:
        return entry in self._written

    def add(self, *entry: str) -> None:
        if self.is_holding():
            self.held.add(entry)
        elif entry not in self._written:
            self._written.add(entry)
            self._append(json.dumps(entry) + "\n")

    def announce_process(self) -> None:
        """Make the file, whose name says that this process is one to watch."""
        self._append("")

    def _append(self, text: str) -> None:
        # It is opened each time, since the app may close descriptors that it does not know.
        with contextlib.suppress(OSError):  # the trace has ended, and this process lives on
            file = os.open(f"{self._spool}/{os.getpid()}{_SUFFIX}", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            os.write(file, text.encode())
            os.close(file)


def traced_pids(spool: Path) -> list[int]:
    """Return the processes that have been traced so far, running or not."""
    return [int(path.stem) for path in spool.glob(f"*{_SUFFIX}")]


def read_journals(spool: Path) -> Entries:
    """Return the entries of every process, by kind."""
    entries: Entries = defaultdict(set)
    for path in spool.glob(f"*{_SUFFIX}"):
        whole_lines = path.read_bytes().split(b"\n")[:-1]
        for line in whole_lines:
            kind, *rest = json.loads(line)
            entries[kind].add(tuple(rest))
    return entries


def mapped_binaries(pid: int) -> set[str]:
    """Return the files whose code a process has loaded, on a system that says."""
    try:
        with open(f"/proc/{pid}/maps", "rb") as maps:
            lines = os.fsdecode(maps.read()).splitlines()
    except OSError:
        return set()
    paths = set()
    for line in lines:
        _, permissions, _, _, _, *path = line.split(maxsplit=5)
        if "x" in permissions and path and path[0].startswith("/"):
            paths.add(path[0])
    return paths
