"""Noting what packages ask of build tools, and keeping the app's child processes traced."""

from __future__ import annotations

import functools
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from ...pack import Answer
from ...runtime import adapters, callers, replay
from ..journal import COMPILED, READ, Journal
from ..task import Task, traced_environment
from .activity import Activities, doing_own_work, is_own_work

_RELAY = os.path.join(os.path.dirname(__file__), "relay.py")


class ToolWatcher:
    def __init__(self, task: Task, journal: Journal, activities: Activities) -> None:
        self._task = task
        self._journal = journal
        self._activities = activities

    def start(self) -> None:
        real_which, real_system, real_start = shutil.which, os.system, subprocess.Popen.__init__

        @functools.wraps(real_which)
        def which(cmd: Any, *args: Any, **kwargs: Any) -> Any:
            found = real_which(cmd, *args, **kwargs)
            question = self._question_of([replay.WHICH, cmd])
            if question is not None:
                self._activities.of_caller().answers.append(Answer(question.words, int(found is None)))
            return found

        @functools.wraps(real_system)
        def system(command: Any) -> int:
            question = self._question_of(command)
            if question is None:
                return real_system(command)
            sources = self._note_inputs(question)
            status = real_system(command)
            self._activities.of_caller().answers.append(Answer(question.words, status, sources=sources))
            return status

        @functools.wraps(real_start)
        def start(*args: Any, **kwargs: Any) -> None:
            arguments = replay.popen_arguments(*args, **kwargs)
            if not arguments or is_own_work.get():
                real_start(*args, **kwargs)
                return
            question = self._question_of(arguments["args"], arguments.get("cwd"))
            if question is not None and _can_run(arguments, real_which):
                self._start_through_relay(real_start, arguments, question)
            else:
                real_start(**_keeping_child_traced(arguments))

        shutil.which, os.system = which, system
        subprocess.Popen.__init__ = start  # type: ignore[method-assign]

    def _question_of(self, command: Any, folder: Any = None) -> replay.Question | None:
        """Return the question, unless it is ours or that of a library whose adapter keeps it from asking."""
        question = replay.question_of(command, folder)
        if question is None or is_own_work.get() or callers.calling_package() in adapters.ADAPTERS:
            return None
        return question

    def _note_inputs(self, question: replay.Question) -> str:
        """Note what a command compiles, and return the digest of that."""
        for source in question.sources:  # a bundle tells probes apart by their text
            self._journal.add(READ, source, "")
            self._activities.of_caller().read.add(source)
        if question.output:
            self._journal.add(COMPILED, question.output, callers.calling_package(), *question.sources)
        with doing_own_work():
            return question.sources_digest()

    def _start_through_relay(
        self, real_start: Callable[..., None], arguments: dict[str, Any], question: replay.Question
    ) -> None:
        """Run the tool under relay.py, which hears its answer however the package means to read it."""
        answer_file = os.path.join(self._task.spool, f"{os.urandom(8).hex()}.answer")
        asked = Answer(question.words, sources=self._note_inputs(question))
        self._activities.of_caller().relayed.append((asked, answer_file))
        request = {
            "command": _plain_command(arguments["args"]),
            "shell": bool(arguments.get("shell")),
            "reads_stdin": question.reads_stdin,
            "answer_file": answer_file,
        }
        replay.start_instead(real_start, arguments, [sys.executable, "-I", "-S", _RELAY, json.dumps(request)])


def _plain_command(command: Any) -> str | list[str]:
    if isinstance(command, str | bytes | os.PathLike):
        return os.fsdecode(command)
    return list(map(os.fsdecode, command))


def _can_run(arguments: dict[str, Any], which: Callable[..., Any]) -> bool:
    """Return whether Popen will find the program. If not, it must raise its own error."""
    if arguments.get("shell"):
        return True
    command = _plain_command(arguments["args"])
    program = command if isinstance(command, str) else command[0]
    return bool(which(program, path=os.pathsep.join(os.get_exec_path(arguments.get("env")))))


def _keeping_child_traced(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return Popen's arguments, changed so that a child with an environment of its own is traced too."""
    environment = arguments.get("env")
    if environment is None or not all(isinstance(name, str) for name in environment):
        return arguments
    return {**arguments, "env": traced_environment(environment)}
