"""Watching what each package does to files, and asks of build tools, in case it goes on to load an op."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from contextvars import ContextVar
from typing import Any

from ...pack import Answer
from ...runtime import callers, holding, replay
from ..task import traced_environment

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
# A training run can open millions of files, and a package looks at its own before it loads.
_MAX_PATHS = 20_000
_MAX_ANSWER_LENGTH = 4000

_is_own_work = ContextVar("is_own_work", default=False)


def doing_own_work() -> contextlib.AbstractContextManager[None]:
    """Mark what happens in a `with` block, such as building an op, as ours and not the app's."""
    return holding(_is_own_work, True)


class Activity:
    """What one package has done so far."""

    def __init__(self) -> None:
        self.read: set[str] = set()
        self.listed: set[str] = set()
        self.written: set[str] = set()
        self.answers: dict[tuple[str, ...], Answer] = {}


class Observer:
    def __init__(self) -> None:
        self.activity: defaultdict[str, Activity] = defaultdict(Activity)

    def start(self) -> None:
        sys.addaudithook(self._on_audit_event)
        self._watch_tool_calls()

    def _on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "os.mkdir", "os.listdir", "os.scandir") or _is_own_work.get():
            return
        path = arguments[0]
        if isinstance(path, os.PathLike):
            path = os.fspath(path)
        if not isinstance(path, str) or not os.path.isabs(path) or path.endswith((".py", ".pyc")):
            return
        if callers.is_called_by_import_system():
            return
        activity = self.activity[callers.calling_package()]
        if event == "os.mkdir" or (event == "open" and arguments[2] & _WRITING):
            paths = activity.written
        elif event == "open":
            paths = activity.read
        else:
            paths = activity.listed
        if len(paths) < _MAX_PATHS:
            paths.add(os.path.normpath(path))

    def _watch_tool_calls(self) -> None:
        real_which, real_system, real_start = shutil.which, os.system, subprocess.Popen.__init__

        @functools.wraps(real_which)
        def which(cmd: Any, *args: Any, **kwargs: Any) -> Any:
            found = real_which(cmd, *args, **kwargs)
            self._note_answer([replay.WHICH, cmd], int(found is None))
            return found

        @functools.wraps(real_system)
        def system(command: Any) -> int:
            status = real_system(command)
            self._note_answer(command, status)
            return status

        @functools.wraps(real_start)
        def start(process: Any, args: Any, *more: Any, **options: Any) -> None:
            if _is_own_work.get():
                real_start(process, args, *more, **options)
                return
            real_start(process, args, *more, **_keeping_child_traced(options))
            question = replay.question_of(args)
            if question and process.stdin is None:
                # Hear it out now, however the package means to read it.
                stdout, stderr = map(_as_text, process.communicate())
                replay.finish_process(process, Answer(question, process.returncode, stdout, stderr), args, options)
                self._note_answer(args, process.returncode, stdout, stderr)

        shutil.which, os.system = which, system
        subprocess.Popen.__init__ = start  # type: ignore[method-assign,assignment]

    def _note_answer(self, command: Any, status: int, stdout: str = "", stderr: str = "") -> None:
        question = replay.question_of(command)
        if question and not _is_own_work.get():
            answer = Answer(question, status, stdout[:_MAX_ANSWER_LENGTH], stderr[:_MAX_ANSWER_LENGTH])
            self.activity[callers.calling_package()].answers[question] = answer


def _keeping_child_traced(options: dict[str, Any]) -> dict[str, Any]:
    """Return Popen's options, changed so that a child with an environment of its own is traced too."""
    environment = options.get("env")
    if environment is None or not all(isinstance(name, str) for name in environment):
        return options
    return {**options, "env": traced_environment(environment)}


def _as_text(output: bytes | str | None) -> str:
    if isinstance(output, bytes):
        output = output.decode(errors="replace")
    return (output or "").replace("\0", "")
