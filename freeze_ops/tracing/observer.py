"""Watching what each package does to files, and asks of build tools, in case it goes on to load an op."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from ..pack import Answer
from ..runtime.callers import calling_package
from ..runtime.replay.tools import WHICH, finish_process, question_of
from .environment import traced

_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT
# A training run can open millions of files, and a package looks at its own before it loads.
_MAX_PATHS = 20_000


@dataclass
class Doings:
    read: set[str] = field(default_factory=set)
    listed: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    answers: dict[tuple[str, ...], Answer] = field(default_factory=dict)


class Observer:
    def __init__(self) -> None:
        self.doings: defaultdict[str, Doings] = defaultdict(Doings)

    def start(self) -> None:
        sys.addaudithook(self._on_event)
        which, system = shutil.which, os.system
        start = subprocess.Popen.__init__

        @functools.wraps(which)
        def noting_which(cmd: Any, *args: Any, **kwargs: Any) -> Any:
            found = which(cmd, *args, **kwargs)
            self._note_answer([WHICH, cmd], int(found is None))
            return found

        @functools.wraps(system)
        def noting_system(command: Any) -> int:
            status = system(command)
            self._note_answer(command, status)
            return status

        @functools.wraps(start)
        def noting_start(process: Any, args: Any, *more: Any, **options: Any) -> None:
            if _is_ours(sys._getframe(1)):
                return start(process, args, *more, **options)
            start(process, args, *more, **_still_traced(options))
            if (question := question_of(args)) and process.stdin is None:
                # Hear it out now, however the package means to read it.
                stdout, stderr = map(_text, process.communicate())
                finish_process(process, Answer(question, process.returncode, stdout, stderr), args, options)
                answer = Answer(question, process.returncode, stdout[:4000], stderr[:4000])
                self.doings[calling_package()].answers[question] = answer

        shutil.which, os.system = noting_which, noting_system
        subprocess.Popen.__init__ = noting_start  # type: ignore[method-assign,assignment]

    def _note_answer(self, command: Any, status: int) -> None:
        if (question := question_of(command)) and not _is_ours(sys._getframe(2)):
            self.doings[calling_package()].answers[question] = Answer(question, status)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "os.mkdir", "os.listdir", "os.scandir"):
            return
        path = os.fspath(arguments[0]) if isinstance(arguments[0], os.PathLike) else arguments[0]
        if not isinstance(path, str) or not os.path.isabs(path) or path.endswith((".py", ".pyc")):
            return
        frame = sys._getframe().f_back
        if frame is None or "importlib._bootstrap" in frame.f_code.co_filename or _is_ours(frame):
            return
        doings = self.doings[calling_package()]
        if event == "open":
            paths = doings.written if arguments[2] & _WRITES else doings.read
        else:
            paths = doings.written if event == "os.mkdir" else doings.listed
        if len(paths) < _MAX_PATHS:
            paths.add(os.path.normpath(path))


def _is_ours(frame: FrameType | None) -> bool:
    """Whether freeze-ops is doing this for itself, as when it builds the op."""
    while frame is not None:
        package = str(frame.f_globals.get("__name__", "")).partition(".")[0]
        if package not in sys.stdlib_module_names and package != "filelock":
            return package == "freeze_ops"
        frame = frame.f_back
    return False


def _still_traced(options: dict[str, Any]) -> dict[str, Any]:
    """A child that is given an environment of its own must be traced too."""
    if options.get("env") is None or not all(isinstance(name, str) for name in options["env"]):
        return options
    return {**options, "env": traced(options["env"])}


def _text(output: bytes | str | None) -> str:
    text = output.decode(errors="replace") if isinstance(output, bytes) else output or ""
    return text.replace("\0", "")
