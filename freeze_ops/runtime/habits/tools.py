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

from ...pack.model import Answer
from .. import current, scratch
from ..callers import calling_package

WHICH = "shutil.which"
_TOOL = re.compile(r"(.+-)?(ninja|nvcc|cc|c\+\+|gcc|g\+\+|clang|clang\+\+|cl|ccache)(-[\d.]+)?(\.exe)?")


def question_of(command: Any) -> tuple[str, ...] | None:
    """A command about a build tool, without its paths. None for any other command."""
    try:
        words = shlex.split(command) if isinstance(command, str) else [os.fsdecode(word) for word in command]
    except (TypeError, ValueError):
        return None
    names = [os.path.basename(word) for word in words]
    looks_up = names[:1] in ([WHICH], ["which"], ["where"], ["command"], ["type"])
    if not any(_TOOL.fullmatch(name) for name in (names if looks_up else names[:1])):
        return None
    return tuple(n if n == w or _TOOL.fullmatch(n) else "*" for n, w in zip(names, words, strict=True))


def stand_in(tool: str) -> str:
    """An empty file in a folder laid out like a toolkit, for packages that check the path they are given."""
    path = scratch.temporary() / "toolkit" / "bin" / tool
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o700)
    return str(path)


def replay() -> None:
    if any(habits.answers for habits in current().manifest.habits):
        _patch()


def _recorded(command: Any) -> Answer | None:
    question = question_of(command)
    if question is None:
        return None
    package = calling_package()
    answers = (a for habits in current().manifest.habits if habits.package == package for a in habits.answers)
    return next((answer for answer in answers if answer.question == question), None)


@functools.cache
def _patch() -> None:
    which, system, start = shutil.which, os.system, subprocess.Popen.__init__

    @functools.wraps(which)
    def answering_which(cmd: Any, *args: Any, **kwargs: Any) -> Any:
        answer = _recorded([WHICH, cmd])
        if answer is None:
            return which(cmd, *args, **kwargs)
        return None if answer.status else which(cmd, *args, **kwargs) or stand_in(answer.question[1])

    @functools.wraps(system)
    def answering_system(command: Any) -> int:
        answer = _recorded(command)
        return system(command) if answer is None else answer.status

    @functools.wraps(start)
    def answering_start(self: Any, args: Any, *more: Any, **options: Any) -> None:
        answer = _recorded(args)
        if answer is None:
            start(self, args, *more, **options)
        else:
            answer_with(self, answer, args, options)

    shutil.which, os.system = answering_which, answering_system
    subprocess.Popen.__init__ = answering_start  # type: ignore[method-assign]


def answer_with(process: Any, answer: Answer, args: Any, options: dict[str, Any]) -> None:
    """Make a Popen object into one whose process has given this answer and ended."""
    process.__class__ = _Answered
    process.finish(args, answer, options)


class _Answered(subprocess.Popen):  # type: ignore[type-arg]
    def finish(self, args: Any, answer: Answer, options: dict[str, Any]) -> None:
        as_text = any(options.get(key) for key in ("text", "universal_newlines", "encoding", "errors"))

        def stream(name: str, content: str) -> Any:
            if options.get(name) != subprocess.PIPE:
                return None
            return io.StringIO(content) if as_text else io.BytesIO(content.encode(errors="replace"))

        self.args, self.returncode, self.pid = args, answer.status, 0
        self.stdin = stream("stdin", "")
        self.stdout = stream("stdout", answer.stdout)
        self.stderr = stream("stderr", answer.stderr)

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
