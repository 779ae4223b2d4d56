"""Packages that ask whether ninja, a compiler or nvcc exists get the answer that they got while tracing.

No process starts, and PATH is not touched. Other callers get the truth.
"""

from __future__ import annotations

import functools
import io
import os
import re
import shlex
import shutil
import subprocess
from typing import Any

from ...pack import Answer
from .. import callers, current, scratch

# The first word of a question that was asked with shutil.which.
WHICH = "shutil.which"
_LOOK_UP_COMMANDS = (WHICH, "which", "where", "command", "type")
_TOOL = re.compile(r"(.+-)?(ninja|nvcc|cc|c\+\+|gcc|g\+\+|clang|clang\+\+|cl|ccache)(-[\d.]+)?(\.exe)?")


def question_of(command: Any) -> tuple[str, ...] | None:
    """Return a command about a build tool with * for each path in it, or None for any other command."""
    try:
        words = shlex.split(command) if isinstance(command, str) else list(map(os.fsdecode, command))
    except (TypeError, ValueError):
        return None
    names = list(map(os.path.basename, words))
    subjects = names if names and names[0] in _LOOK_UP_COMMANDS else names[:1]
    if not any(map(_TOOL.fullmatch, subjects)):
        return None
    question = []
    for name, word in zip(names, words, strict=True):
        if name == word or _TOOL.fullmatch(name):
            question.append(name)
        else:
            question.append("*")
    return tuple(question)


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


def _recorded_answer(command: Any) -> Answer | None:
    question = question_of(command)
    if question is None:
        return None
    replay = current().replay_for(callers.calling_package())
    if replay is None:
        return None
    for answer in replay.answers:
        if answer.question == question:
            return answer
    return None


@functools.cache
def _patch_ways_of_asking() -> None:
    real_which, real_system, real_start = shutil.which, os.system, subprocess.Popen.__init__

    @functools.wraps(real_which)
    def which(cmd: Any, *args: Any, **kwargs: Any) -> Any:
        answer = _recorded_answer([WHICH, cmd])
        if answer is None:
            return real_which(cmd, *args, **kwargs)
        if answer.status != 0:
            return None
        return real_which(cmd, *args, **kwargs) or stand_in_tool(answer.question[1])

    @functools.wraps(real_system)
    def system(command: Any) -> int:
        answer = _recorded_answer(command)
        if answer is None:
            return real_system(command)
        return answer.status

    @functools.wraps(real_start)
    def start(self: Any, args: Any, *more: Any, **options: Any) -> None:
        answer = _recorded_answer(args)
        if answer is None:
            real_start(self, args, *more, **options)
        else:
            finish_process(self, answer, args, options)

    shutil.which, os.system = which, system
    subprocess.Popen.__init__ = start  # type: ignore[method-assign]


def finish_process(process: Any, answer: Answer, args: Any, options: dict[str, Any]) -> None:
    """Make a Popen object into one whose process has given this answer and ended."""
    as_text = any(map(options.get, ("text", "universal_newlines", "encoding", "errors")))

    def pipe(name: str, content: str) -> Any:
        if options.get(name) != subprocess.PIPE:
            return None
        if as_text:
            return io.StringIO(content)
        return io.BytesIO(content.encode(errors="replace"))

    process.__class__ = _FinishedProcess
    process.args = args
    process.returncode = answer.status
    process.pid = 0
    process.stdin = pipe("stdin", "")
    process.stdout = pipe("stdout", answer.stdout)
    process.stderr = pipe("stderr", answer.stderr)


class _FinishedProcess(subprocess.Popen):  # type: ignore[type-arg]
    def communicate(self, input: Any = None, timeout: float | None = None) -> tuple[Any, Any]:
        return self.stdout and self.stdout.read(), self.stderr and self.stderr.read()

    def wait(self, timeout: float | None = None) -> int:
        return int(self.returncode)

    def poll(self) -> int:
        return int(self.returncode)

    def __del__(self) -> None:
        """There is nothing to reap."""

    def send_signal(self, sig: int) -> None:
        """There is nothing to signal."""
