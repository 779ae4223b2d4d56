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
MANY = "many"  # a folder whose paths are no longer being noted, their kind, and "relative" if they were given so
EXPLAINED = "explained"  # a path that Python used for itself, and not for the app
NATIVE = "native"  # a program, or "" for this Python, and then an entry above that its system calls show
STARTED = "started"  # a program's file, the path that it was started by, its parent's file, and its first words
COMMAND = "command"  # what a child Python was told to run: "-m", "-c" or "script", and the module, digest or path
HOST = "host"  # a name or an address, and a port or ""
CONNECTED = "connected"  # an address and a port, as a system call had them
WATCHING = "watching"  # nothing: system calls were watched
UNSEEN = "unseen"  # what the trace could not see, and why
REWRITTEN = "rewritten"  # the name of a module that an import hook changed
DISTRIBUTION = "distribution"  # a name
ENTRY_POINT = "entry point"  # the name of its module
MAPPED = "mapped"  # the path of a binary in the process
LOADED = "loaded"  # the path of a library of the environment's whose calls are being watched
CALLED = "called"  # the path of one that was called, or whose calls could not be watched
OPENED_BINARY = "opened binary"  # a path, and the package that asked for it
COMPILED = "compiled"  # the file that a compiler was to make, the package that ran it, and the sources
# These five are about a package's own builds. Each starts with the id of a command that Python started.
RAN = "ran"  # then, as JSON, what the command was and which packages led to it
ANSWERED = "answered"  # the package that asked, the question as JSON, and the file that has the rest of its Answer
NAMED_SOURCE = "named source"  # the path of a source among its words
STEP = "step"  # as JSON, one run of a compiler under the command
FINISHED = "finished"  # as JSON, how a command that ran a compiler ended, and what it read and left
# These two are about what a compiler made. Each has the digest of that, or "" if it has been changed, and its path.
BUILT_AND_LOADED = "built and loaded"
BUILT_AND_RUN = "built and run"
IMPORTED = (
    "imported"  # in a test suite, the name of a module that was asked for, though it may have been loaded already
)
SPAWNED = "spawned"  # in a test suite, a word of a command that Python started
BY = (
    "by"  # in a test suite, the file of the code that did something, that of the code it acted for, and then that entry
)
KEPT = "kept"  # a name in the archive beside the record, and the file that has its content
WARNING = "warning"  # a message
PROBLEM = "problem"  # a message about something that freeze-ops could not handle

# Stands for the program in a NATIVE entry, where its arguments name the path.
ASKED = "asked"
# Stands for a file of the test runner in a BY entry, and its top-level packages.
RUNNER = "the test runner"
RUNNERS_PACKAGES = ("pytest", "_pytest", "unittest")

_SUFFIX = ".journal"
# It has no effect when a file is opened. The watcher of system calls does not stop a process that gives it.
UNWATCHED_FLAG: int = getattr(os, "O_ASYNC", 0)
_APPENDING = os.O_WRONLY | os.O_APPEND | os.O_CREAT | UNWATCHED_FLAG

Entries = defaultdict[str, set[tuple[str, ...]]]


def word_for_command(kind: str, target: str) -> str:
    """Return the word of a child Python's command that tells it from others. It stands for that child in a BY entry."""
    return kind if kind == "-c" else os.path.basename(target)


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
        if not self.is_holding():
            self._write(*entry)
            return
        self.held.add(entry)
        for path in filter(os.path.isabs, entry):  # or it would be taken for native code's
            self._write(EXPLAINED, path)

    def _write(self, *entry: str) -> None:
        if entry in self._written:
            return
        self._written.add(entry)
        # It is opened each time, since the app may close descriptors that it does not know.
        with contextlib.suppress(OSError):  # the trace has ended, and this process lives on
            file = os.open(f"{self._spool}/{os.getpid()}{_SUFFIX}", _APPENDING, 0o600)
            os.write(file, f"{json.dumps(entry)}\n".encode())
            os.close(file)


def read_journals(spool: Path) -> Entries:
    """Return the entries of every process, by kind."""
    entries: Entries = defaultdict(set)
    for path in spool.glob(f"*{_SUFFIX}"):
        whole_lines = path.read_bytes().split(b"\n")[:-1]
        for line in whole_lines:
            kind, *rest = json.loads(line)
            entries[kind].add(tuple(rest))
    return entries
