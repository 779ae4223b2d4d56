"""Noting who does each thing in the run of a test suite: the app, a test or the runner. suite.py sorts that out."""

from __future__ import annotations

import builtins
import contextlib
import importlib
import importlib.util
import os
import re
import sys
import threading
from types import FrameType
from typing import Any

from ...runtime import callers, commands, patch_function
from ..events import RUNNER, RUNNERS_PACKAGES, DoneBy, Event, Explained, ImportedAgain, Kept, NotFound, Spawned
from ..journal import Journal, word_for_command
from ..task import Task
from .activity import is_own_work

# It makes no difference who did these.
_NOBODYS = (Explained, Kept, NotFound)
# Where each event that starts a program has its command.
_COMMANDS = {"subprocess.Popen": 1, "os.posix_spawn": 1, "os.exec": 1, "os.system": 0}
_MOST_WORDS = 40


class SuiteJournal(Journal):
    def __init__(self, task: Task) -> None:
        super().__init__(task.spool)
        self._tested_packages = set(task.tested_packages or ())
        self._project = os.path.join(task.root, "")
        self._environment = tuple(os.path.join(folder, "") for folder in (*task.sites, *task.prefixes))
        # Whose doing it is where the main thread has only the standard library on its stack.
        command = commands.parse(sys.orig_argv[1:])
        self._starter = word_for_command(command.kind, command.target) if task.is_child and command else RUNNER

    def has(self, event: Event) -> bool:
        if isinstance(event, _NOBODYS):
            return super().has(event)
        return super().has(DoneBy(*self._who(), event))

    def add(self, event: Event) -> None:
        super().add(event)
        if not isinstance(event, _NOBODYS):
            self._write(DoneBy(*self._who(), event))

    def _who(self) -> tuple[str, str]:
        """Return the file of the nearest code outside the standard library, and of the code that that acts for.

        The second is the nearest that is the project's or the runner's, or a module that is being imported.
        """
        nearest = ""
        for frame in callers.every_frame():
            module = str(frame.f_globals.get("__name__"))
            package = module.partition(".")[0]
            file = str(frame.f_globals.get("__file__") or "")
            if package == "freeze_ops" or not file:
                continue
            if package in RUNNERS_PACKAGES and module != "unittest.mock":
                return nearest or RUNNER, RUNNER
            if _is_start_of_module(frame) or self._is_projects(package, file):
                return nearest or file, file
            if package not in sys.stdlib_module_names:
                nearest = nearest or file
        if not nearest and threading.current_thread() is threading.main_thread():
            return self._starter, self._starter
        return nearest, nearest

    def _is_projects(self, package: str, file: str) -> bool:
        is_in_project = file.startswith(self._project) and not file.startswith(self._environment)
        return is_in_project or package in self._tested_packages


def watch_suite(journal: Journal) -> None:
    _watch_imports(journal)

    def on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _COMMANDS and not is_own_work.get():
            command = arguments[_COMMANDS[event]]
            parts = command if isinstance(command, list | tuple) else [command]
            text = " ".join(map(os.fsdecode, parts[:_MOST_WORDS]))
            for word in re.findall(r"[^\s;|&'\"]+", text)[:_MOST_WORDS]:
                journal.add(Spawned(os.path.basename(word)))

    sys.addaudithook(on_audit_event)


def _is_start_of_module(frame: FrameType) -> bool:
    """Code that is given to exec has the same name, and no file."""
    return frame.f_code.co_name == "<module>" and not re.match("<(?!frozen)", frame.f_code.co_filename)


def _watch_imports(journal: Journal) -> None:
    """A module that a test has loaded already is not searched for, so only the app's call to import it can be seen."""
    real_import, real_import_module = builtins.__import__, importlib.import_module

    def note(name: str, package: str | None, members: Any = ()) -> None:
        with contextlib.suppress(ImportError, TypeError, AttributeError):  # the import itself will say what is wrong
            full_name = importlib.util.resolve_name(name, package).rstrip(".")
            for each in (full_name, *(f"{full_name}.{member}" for member in members or ())):
                if each in sys.modules and not is_own_work.get():
                    journal.add(ImportedAgain(each))

    def import_and_note(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        note("." * level + name, (globals or {}).get("__package__"), fromlist)
        return real_import(name, globals, locals, fromlist, level)

    def import_module_and_note(name: str, package: str | None = None) -> Any:
        note(name, package)
        return real_import_module(name, package)

    patch_function(builtins, "__import__", import_and_note)
    patch_function(importlib, "import_module", import_module_and_note)
