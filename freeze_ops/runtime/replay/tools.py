"""Packages that ask whether ninja, a compiler or nvcc exists get the answer that they got while tracing.

A command is answered by a real process, stand_in.py, so that pipes, files, pids and asyncio all work as they
would with the tool. PATH is not touched, and other callers get the truth.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...pack import Answer, schema
from .. import callers, current, is_frozen, scratch
from . import stand_in
from .folders import real_path
from .questions import WHICH, Question, question_of

_POPEN_SIGNATURE = inspect.signature(subprocess.Popen.__init__)


def stand_in_tool(name: str) -> str:
    """Return an empty file in a folder laid out like a toolkit, for packages that check the path they are given."""
    path = scratch.temporary() / "toolkit" / "bin" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o700)
    return str(path)


def replay_answers() -> None:
    """Start answering from the pack, if any package asked anything."""
    if any(replay.answers for replay in current().manifest.replays):
        _patch_ways_of_asking()


def popen_arguments(*args: Any, **kwargs: Any) -> dict[str, Any]:
    """Return the arguments of a call to Popen.__init__ by name, or {} if they do not fit it."""
    try:
        return dict(_POPEN_SIGNATURE.bind(*args, **kwargs).arguments)
    except TypeError:
        return {}


def start_instead(start: Callable[..., None], arguments: dict[str, Any], command: list[str], **changes: Any) -> None:
    """Call Popen.__init__ with another command, leaving the Popen to name the one that was asked for."""
    start(**{**arguments, "args": command, "executable": None, "shell": False, **changes})
    arguments["self"].args = arguments["args"]


@functools.cache
def _patch_ways_of_asking() -> None:
    real_which, real_system, real_start = shutil.which, os.system, subprocess.Popen.__init__

    @functools.wraps(real_which)
    def which(cmd: Any, *args: Any, **kwargs: Any) -> Any:
        answers = _recorded_answers(question_of([WHICH, cmd]))
        if not answers:
            return real_which(cmd, *args, **kwargs)
        if answers[0].status != 0:
            return None
        return real_which(cmd, *args, **kwargs) or stand_in_tool(answers[0].question[1])

    @functools.wraps(real_system)
    def system(command: Any) -> int:
        answers = _recorded_answers(question_of(command))
        if not answers:
            return real_system(command)
        return answers[0].status

    @functools.wraps(real_start)
    def start(*args: Any, **kwargs: Any) -> None:
        arguments = popen_arguments(*args, **kwargs)
        question = question_of(arguments.get("args"), arguments.get("cwd"))
        answers = _recorded_answers(question)
        if question is None or not answers:
            real_start(*args, **kwargs)
            return
        environment = {**os.environ, stand_in.ANSWERS_VARIABLE: _write_answers(question, answers)}
        start_instead(real_start, arguments, _stand_in_command(), env=environment, cwd=None)

    shutil.which, os.system = which, system
    subprocess.Popen.__init__ = start  # type: ignore[method-assign]


def _recorded_answers(question: Question | None) -> list[Answer]:
    """Return the caller's answers to a question. There are several only if its standard input tells them apart."""
    if question is None:
        return []
    replay = current().replay_for(callers.calling_package())
    if replay is None:
        return []
    answers = []
    for answer in replay.answers:
        is_same_command = answer.question in (question.words, question.old_words)
        if is_same_command and answer.sources in ("", question.sources_digest()):
            answers.append(answer)
    answers.sort(key=lambda answer: not answer.sources)  # one from format 1 does not say which probe it was
    if question.output and answers and answers[0].status == 0:
        with contextlib.suppress(OSError):  # a probe may look for what it built, or delete it
            Path(question.output).touch()
    return answers


def _write_answers(question: Question, answers: list[Answer]) -> str:
    request = {"reads_stdin": question.reads_stdin, "answers": schema.encode(tuple(answers))}
    with tempfile.NamedTemporaryFile("w", dir=scratch.temporary(), delete=False) as file:
        json.dump(request, file)
    return str(real_path(file.name))


def _stand_in_command() -> list[str]:
    if not is_frozen():
        return [sys.executable, "-I", "-S", stand_in.__file__]
    if os.path.isfile(sys.executable):
        return [sys.executable]
    return [os.path.realpath("/proc/self/exe")]  # Nuitka's sys.executable names a Python that is not there
