"""What a run's journals say that its commands, and the compilers under them, did."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ...pack import digests
from ..events import Answered, CommandFinished, CommandRan, CompilerRan, Events
from .arguments import Invocation, read_arguments

# Stands for the path of a source that came on standard input.
STDIN = "-"


class Inexpressible(Exception):
    """A build cannot be an op. The message says why, and follows "since"."""


class FileState(NamedTuple):
    """A file as a process found it or left it. system_calls/compilers.py writes these."""

    # Whether the run has written it.
    is_new: bool
    digest: str = ""
    is_text: bool = False
    # Where a copy of its text is, unless that is too large.
    copy: str = ""
    # For a binary, the Python modules that it can start.
    modules: Iterable[str] = ()


@dataclass(eq=False)
class SeenStep:
    """One run of a compiler."""

    command: SeenCommand
    invocation: Invocation
    status: int
    read: dict[str, FileState]
    made: dict[str, FileState]


@dataclass(eq=False)
class SeenCommand:
    """One command that Python started."""

    id: str
    # As runtime/replay/wording.py splits it.
    words: list[str]
    folders: list[str]
    folder: str
    # Those that led to it, the nearest first.
    packages: list[str]
    status: int = 0
    step_count: int = 0
    steps: list[SeenStep] = field(default_factory=list)
    # What its programs other than compilers read, and what it left.
    read: dict[str, FileState] = field(default_factory=dict)
    left: dict[str, FileState] = field(default_factory=dict)
    programs: list[str] = field(default_factory=list)
    stdin: FileState | None = None

    def path_of(self, word: str) -> str:
        return os.path.normpath(os.path.join(self.folder, word))


def seen_commands(events: Events) -> list[SeenCommand]:
    """Return the commands that ran a compiler, in order."""
    finished = {event.command_id: json.loads(event.facts) for event in events[CommandFinished]}
    commands = {}
    for ran in sorted(events[CommandRan]):
        if ran.command_id in finished:
            command = commands[ran.command_id] = SeenCommand(ran.command_id, **json.loads(ran.facts))
            ending = finished[ran.command_id]
            command.status, command.step_count, command.programs = ending["status"], ending["steps"], ending["programs"]
            command.read, command.left = _states(ending["read"]), _states(ending["left"])
    for answered in events[Answered]:
        stdin = f"{answered.answer_file}.stdin"
        if answered.command_id in commands and os.path.isfile(stdin):
            commands[answered.command_id].stdin = FileState(True, is_text=True, copy=stdin)
    for step in sorted(events[CompilerRan]):
        if step.command_id in commands:
            command = commands[step.command_id]
            command.steps.append(_step_of(command, json.loads(step.facts)))
    return list(commands.values())


class Makers:
    """Finds the steps that made a file. Different commands can make the same bytes, and each has its own recipe."""

    def __init__(self, commands: list[SeenCommand]) -> None:
        self._by_digest: dict[str, list[SeenStep]] = defaultdict(list)
        for command in commands:
            for step in command.steps:
                for digest in {state.digest for state in step.made.values()}:
                    self._by_digest[digest].append(step)

    def of_any(self, digest: str) -> list[SeenStep]:
        return self._by_digest.get(digest, [])

    def of_input(self, user: SeenStep, path: str) -> SeenStep | None:
        """Return the last step before this one that made a file which it reads, at that path if any did."""
        steps = self.of_any(user.read[path].digest) if path in user.read else []
        earlier = [step for step in steps if step.command.id <= user.command.id and step is not user]
        return max(earlier, key=lambda step: (path in step.made, step.command.id), default=None)


def text_of(path: str, state: FileState) -> str:
    if not state.copy:
        why = "is too large to record" if state.is_text else "is not text"
        raise Inexpressible(f"it compiles {Path(path).name}, which {why}")
    return digests.read_source(state.copy)


def _step_of(command: SeenCommand, facts: dict[str, Any]) -> SeenStep:
    read = _states(facts["read"])
    if command.stdin is not None:
        read[STDIN] = command.stdin
    response_files = {path: digests.read_source(state.copy) for path, state in read.items() if path.endswith(".rsp")}
    invocation = read_arguments(facts["words"], facts["folder"], response_files)
    return SeenStep(command, invocation, facts["status"], read, _states(facts["made"]))


def _states(table: dict[str, Any]) -> dict[str, FileState]:
    return {path: FileState(**state) for path, state in table.items()}
