"""Packages that ask after ninja, a compiler or nvcc, or run one, get the answer that they got while tracing.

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

from ...pack import Answer, digests, schema
from .. import callers, current, is_frozen, scratch
from ..patching import patch_function
from . import stand_in
from .builds import Build
from .folders import real_path
from .questions import WHICH, Question, question_of

_FAILED_WHEN_TRACED = "freeze-ops: this build failed when the app was traced, and so it fails now.\n"
_POPEN_SIGNATURE = inspect.signature(subprocess.Popen.__init__)


def stand_in_tool(name: str) -> str:
    """Return an empty file in a folder laid out like a toolkit, for packages that check the path they are given."""
    path = scratch.temporary() / "toolkit" / "bin" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o700)
    return str(path)


def replay_answers() -> None:
    """Start answering from the pack, if any package asked anything or ran a build of its own."""
    if any(replay.answers or replay.commands for replay in current().manifest.replays):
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
        build = Build(command, is_shell=True)
        if build.is_recorded and build.make_outputs():
            return build.status << 8
        answers = _recorded_answers(question_of(command))
        if answers:
            return answers[0].status
        if not build.is_recorded:
            build.refuse_if_like_one_recorded()
        return real_system(command)

    @functools.wraps(real_start)
    def start(*args: Any, **kwargs: Any) -> None:
        arguments = popen_arguments(*args, **kwargs)
        build = Build(arguments.get("args"), bool(arguments.get("shell")), arguments.get("cwd"), arguments.get("env"))
        if build.is_recorded and _start_for_build(real_start, arguments, build):
            return
        question = question_of(arguments.get("args"), arguments.get("cwd"))
        answers = _recorded_answers(question)
        if question is not None and answers:
            _start_stand_in(real_start, arguments, {"reads_stdin": question.reads_stdin}, answers)
            return
        if not build.is_recorded:
            build.refuse_if_like_one_recorded()
        real_start(*args, **kwargs)

    shutil.which = which
    patch_function(os, "system", system)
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


def _start_for_build(start: Callable[..., None], arguments: dict[str, Any], build: Build) -> bool:
    """Start a stand-in for a recorded command of a package's own build. Return False if the real one is to run."""
    answers = [Answer((), build.status, stderr=_FAILED_WHEN_TRACED if build.status else "")]
    if not build.reads_stdin:
        is_answered = build.make_outputs()
        if is_answered:
            _start_stand_in(start, arguments, {}, answers)
        return is_answered
    if not current().strict:  # the real command could no longer be given its input
        return False

    # Which build this is can be told only once the package has written the code.
    stdin_file = str(scratch.temporary() / f"{os.urandom(8).hex()}.stdin")
    _start_stand_in(start, arguments, {"keeps_stdin_in": stdin_file}, answers)
    process = arguments["self"]
    finish = functools.cache(lambda: build.make_outputs(digests.read_source(stdin_file)))

    def then_finishing(method: Callable[..., int | None]) -> Callable[..., int | None]:
        def call(*args: Any, **kwargs: Any) -> int | None:
            status = method(*args, **kwargs)
            if status is not None:
                finish()
            return status

        return call

    process.wait, process.poll = then_finishing(process.wait), then_finishing(process.poll)
    return True


def _start_stand_in(
    start: Callable[..., None], arguments: dict[str, Any], request: dict[str, Any], answers: list[Answer]
) -> None:
    with tempfile.NamedTemporaryFile("w", dir=scratch.temporary(), delete=False) as file:
        json.dump({**request, "answers": schema.encode(tuple(answers))}, file)
    environment = {**os.environ, stand_in.ANSWERS_VARIABLE: str(real_path(file.name))}
    start_instead(start, arguments, _stand_in_command(), env=environment, cwd=None)


def _stand_in_command() -> list[str]:
    if not is_frozen():
        return [sys.executable, "-I", "-S", stand_in.__file__]
    if os.path.isfile(sys.executable):
        return [sys.executable]
    return [os.path.realpath("/proc/self/exe")]  # Nuitka's sys.executable names a Python that is not there
