"""Seeing the compilers that the app's commands start, with all that they read and make, and what becomes of that.

A package may delete its sources and its binary as soon as it has loaded that, so each is copied or measured here, while
the process that uses it is stopped.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...binaries import open_binary
from ...pack import digests
from ...runtime import replay
from ...watcher import layer, process
from ..events import BuiltAndLoaded, BuiltAndRun, BuiltBinaryUsed, CommandFinished, CompilerRan
from ..journal import Journal
from ..task import COMMAND_VARIABLE, Task

# A command with more is not recorded, and nor is a build with a larger generated file.
MOST_STEPS = 500
MOST_TEXT_BYTES = 4 << 20
_MOST_PATHS = 20_000
_SYSTEMS = ("/usr/", "/lib/", "/lib64/", "/etc/", "/bin/", "/proc/", "/sys/", "/dev/")
_HEAD_BYTES = 4096


@dataclass
class _Command:
    id: str
    first_thread: int
    steps: int = 0
    # What its programs other than compilers read, and once a compiler has started, what each of those held.
    read: dict[str, Any] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)
    programs: set[str] = field(default_factory=set)


@dataclass
class _Step:
    first_thread: int
    words: list[str]
    folder: str
    read: dict[str, Any] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)


class Compilers:
    def __init__(self, task: Task, journal: Journal, view: layer.View) -> None:
        self._view = view
        self._task = task
        self._journal = journal
        self._project = os.path.join(task.root, "")
        self._installed = tuple(os.path.join(folder, "") for folder in (*task.sites, *task.prefixes))
        self._commands: dict[int, _Command] = {}
        self._steps: dict[int, _Step] = {}
        # The threads that preprocess, of which every read is a header's, whatever its name.
        self._preprocessors: set[int] = set()
        # The size and digest of each binary that was made, by the digest of its start; and the paths of those.
        self._made: dict[str, set[tuple[int, str]]] = {}
        self._made_paths: set[str] = set()

    def is_watching(self, thread: int) -> bool:
        return thread in self._commands

    def on_new_thread(self, thread: int, creator: int) -> None:
        if creator in self._commands:
            self._commands.setdefault(thread, self._commands[creator])
        if creator in self._steps:
            self._steps.setdefault(thread, self._steps[creator])

    def on_end(self, thread: int) -> None:
        self._commands.pop(thread, None)
        self._steps.pop(thread, None)
        self._preprocessors.discard(thread)

    def on_new_program(self, thread: int) -> bool:
        """Return whether `on_exit` must be called for it."""
        path = self._view.as_known(process.started_by_path(thread))
        self._note_use(BuiltAndRun, Path(f"/proc/{thread}/exe"), path)
        command_id = process.variable_of(thread, COMMAND_VARIABLE)
        if not command_id:
            self.on_end(thread)
            return False
        if thread not in self._commands or self._commands[thread].id != command_id:
            self.on_end(thread)
            self._commands[thread] = _Command(command_id, thread)
        command = self._commands[thread]
        if len(command.programs) < _MOST_PATHS:
            command.programs.add(path)
        if os.path.basename(path).startswith(("cc1", "clang")):
            self._preprocessors.add(thread)
        if thread not in self._steps and replay.is_compiler(path):
            self._start_step(thread, command, path)
        return True

    def on_path(self, thread: int, path: str, *, is_written: bool) -> None:
        command, step = self._commands[thread], self._steps.get(thread)
        if (path.startswith(_SYSTEMS) and not path.startswith(self._project)) or path.startswith(self._task.spool):
            return
        if is_written:
            for written in (command.written, *([step.written] if step else [])):
                written.update([path] if len(written) < _MOST_PATHS else [])
        elif step is not None:
            is_code = thread in self._preprocessors or path.endswith(digests.SOURCE_AND_HEADER_SUFFIXES)
            is_linked = path in self._made_paths or path.endswith(".a")
            if (is_code or is_linked) and path not in step.written:
                self._add_state(step.read, path)
        elif path not in command.written and len(command.read) < _MOST_PATHS:
            command.read.setdefault(path, None)

    def on_code_mapped(self, file: Path) -> None:
        if self._made:
            self._note_use(BuiltAndLoaded, file, self._view.as_known(os.readlink(file)))

    def on_exit(self, thread: int, status: int) -> None:
        command, step = self._commands.get(thread), self._steps.get(thread)
        if command is None:
            return
        if step is not None and step.first_thread == thread and command.steps <= MOST_STEPS:
            made = self._states_of(step.written)
            facts = {"words": step.words, "folder": step.folder, "status": status, "read": step.read, "made": made}
            self._journal.add(CompilerRan(command.id, json.dumps(facts)))
        if command.first_thread == thread and command.steps:
            left = self._states_of(command.written) if command.steps <= MOST_STEPS else {}
            read = {path: state for path, state in command.read.items() if state}
            programs = sorted(command.programs)
            facts = {"status": status, "steps": command.steps, "read": read, "left": left, "programs": programs}
            self._journal.add(CommandFinished(command.id, json.dumps(facts)))

    def _start_step(self, thread: int, command: _Command, path: str) -> None:
        words = process.arguments_of(thread)
        if path in words[1:3]:  # it is a script, which has come after its interpreter
            words = words[words.index(path) :]
        folder = os.path.join(self._view.as_known(process.full_path(thread, "")), "")
        step = self._steps[thread] = _Step(thread, [path, *words[1:]], folder)
        command.steps += 1
        if command.steps > MOST_STEPS:
            return
        for each in [each for each, state in command.read.items() if state is None]:
            command.read[each] = self._state_of(each) or {}
        for previous, word in itertools.pairwise(words):
            if previous != "-o" and not word.startswith("-"):
                self._add_state(step.read, os.path.normpath(os.path.join(step.folder, word.removeprefix("@"))))

    def _add_state(self, states: dict[str, Any], path: str) -> None:
        if path not in states and len(states) < _MOST_PATHS:
            state = self._state_of(path)
            states.update({path: state} if state else {})

    def _states_of(self, written: set[str]) -> dict[str, Any]:
        """Return what the files that are left now hold, and from now on know the binaries among them."""
        states: dict[str, Any] = {}
        for path in sorted(written):
            self._add_state(states, path)
            with contextlib.suppress(OSError, ValueError), open_binary(Path(self._view.actual(path))) as binary:
                head = hashlib.sha256(binary.content[:_HEAD_BYTES]).hexdigest()
                self._made.setdefault(head, set()).add((len(binary.content), states[path]["digest"]))
                self._made_paths.add(path)
                offered = [symbol.name for symbol in binary.symbols() if symbol.is_entry]
                states[path]["modules"] = [name[7:] for name in offered if name.startswith("PyInit_")]
        return states

    def _state_of(self, path: str) -> dict[str, Any] | None:
        """Return whether a file is from this run. Unless it is installed, add its digest and a copy of its text."""
        actual = self._view.actual(path)
        if not os.path.isfile(actual) or not os.access(actual, os.R_OK):
            return None
        is_new = os.stat(actual).st_mtime_ns >= self._task.started_ns
        if not is_new and path.startswith(self._installed):
            return {"is_new": False}
        with open(actual, "rb") as file:
            start = file.read(MOST_TEXT_BYTES + 1)
        digest = _digest_of(Path(actual), os.path.getsize(actual))
        state: dict[str, Any] = {"is_new": is_new, "digest": digest, "is_text": b"\0" not in start}
        if state["is_text"] and len(start) <= MOST_TEXT_BYTES:
            state["copy"] = f"{self._task.spool}/{digest}.text"
            Path(state["copy"]).write_bytes(start)
        return state

    def _note_use(self, kind: type[BuiltBinaryUsed], file: Path, path: str) -> None:
        """Note a binary if a compiler made it, wherever it has been copied and whatever has been added to its end."""
        if not self._made:
            return
        for size, digest in self._made.get(_digest_of(file, _HEAD_BYTES), ()):
            if _digest_of(file, size) == digest:
                self._journal.add(kind(path, digest))
                return
        if path in self._made_paths:
            self._journal.add(kind(path, ""))


def _digest_of(path: Path, size: int) -> str:
    """Return that of a file's first bytes."""
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while size > 0 and (part := file.read(min(size, 1 << 20))):
            digest.update(part)
            size -= len(part)
    return digest.hexdigest()
