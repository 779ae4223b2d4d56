"""Noting the files that the app's Python code reads, lists, looks for and writes.

System calls show the same, but not who asked: the app, or Python itself as it imports. A training run can open millions
of files, so each step here is cheap or is done a bounded number of times.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

from ...installed import site_folders
from ...pack import digests
from ...runtime import callers, watch_path_tests
from ..budget import Budget, is_writing
from ..events import Explained, Imported, Listed, Made, PathEvent, Read, Searched, Tested, Wrote
from ..journal import Journal
from ..system_calls import PACKAGE, tell_watcher
from ..task import Task
from .activity import Activities, is_own_work
from .quick_reads import start_quick_reads

# A package makes its build folders before it loads, and so before most of what a run writes.
_MOST_WRITES = 5000
# What these read is not data of the app's: modules, lines for a traceback, metadata, and the script itself.
_MACHINERY = frozenset(
    {
        "importlib._bootstrap",
        "zipimport",
        "site",
        "inspect",
        "ctypes.util",
        "traceback",
        "warnings",
        "importlib.metadata",
        "multiprocessing.spawn",
        callers.INTERPRETER,
    }
)


class FileWatcher:
    def __init__(self, task: Task, journal: Journal, activities: Activities) -> None:
        self._journal = journal
        self._activities = activities
        self._spool = task.spool
        self._budget = Budget(task._replace(sites=list(map(str, site_folders()))), journal)
        # Is told of each module's name and code, as that starts to run.
        self.on_module_code: Callable[[str, CodeType], None] = lambda name, code: None
        self._writes = 0
        # The modules that have been found, and whose code is still to run, by their files.
        self._awaited_code: dict[str, str] = {}

    def start(self) -> None:
        handlers: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "os.listdir": self._on_list,
            "os.scandir": self._on_list,
            "os.mkdir": self._on_mkdir,
            "os.rename": self._on_rename,
            "exec": self._on_exec,
            "sqlite3.connect": self._on_native_read,
            "subprocess.Popen": self._on_native_read,
        }

        def on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers and not is_own_work.get():
                with contextlib.suppress(OSError):  # its working folder may be gone
                    handlers[event](*arguments)

        sys.addaudithook(on_audit_event)
        watch_path_tests(self._on_test)  # which raise no event

    def module_found(self, name: str, file: str) -> None:
        """Learn of a module's file, and so of the folder of its top-level package."""
        self._awaited_code[file] = name
        if self._budget.is_in_package(file) or name.partition(".")[0] in sys.stdlib_module_names:
            return
        levels = name.count(".") + os.path.basename(file).startswith("__init__.")
        if levels:
            package_folder = file
            for _ in range(levels):
                package_folder = os.path.dirname(package_folder)
            self._budget.add_package(os.path.abspath(package_folder))
            tell_watcher(PACKAGE + os.path.abspath(package_folder))

    def note_read(self, file: str) -> None:
        """Note a file that the standard library has read for the app."""
        self._journal.add(Read(os.path.abspath(file)))

    # Events.

    def _on_open(self, path: Any, mode: Any, flags: int) -> None:
        text = _as_text(path)
        if not text or text.startswith(self._spool):
            return
        # The event does not say that these open a name in some other folder than the working one.
        if not os.path.isabs(text) and callers.direct_caller().f_code.co_name.startswith(("_rmtree_safe_fd", "_fwalk")):
            return
        if is_writing(flags, text):
            self._on_write(text)
        else:
            self._note(Read, text)

    def _on_list(self, path: Any) -> None:
        self._note(Listed, path)

    def _on_test(self, path: Any) -> None:
        if not is_own_work.get():
            with contextlib.suppress(OSError):
                self._note(Tested, path)

    def _on_mkdir(self, path: Any, *_: Any) -> None:
        self._note(Made, path)
        self._on_write(path)

    def _on_rename(self, source: Any, target: Any, *_: Any) -> None:
        self._on_write(target)

    def _on_native_read(self, path: Any, *_: Any) -> None:
        """Note the commonest two, for a trace in which system calls are not watched."""
        if self._budget.is_in_package_or_project(os.path.abspath(_as_text(path))):
            self._note(Read, path)

    def _on_exec(self, code: Any) -> None:
        """Note a module that is run by its path. Its source is needed even if only its .pyc was opened."""
        file = getattr(code, "co_filename", "")
        self._journal.is_holding()  # the script's own code ends Python's start-up
        if file in self._awaited_code:  # which may have been found by a mere probe, as runpy's is
            name = self._awaited_code.pop(file)
            self._journal.add(Imported(file, name))
            self.on_module_code(name, code)
        elif file.endswith(".py"):
            between = callers.standard_modules_calling()
            if "importlib._bootstrap_external" in between and "importlib" not in between:  # not importlib.reload
                self.note_read(file)

    def _on_write(self, given: Any) -> None:
        self._note(Wrote, given)
        self._writes += 1
        path = _as_text(given)
        if self._writes < _MOST_WRITES and os.path.isabs(path) and "__pycache__" not in path:
            activity = self._activities.of_caller()
            activity.written.add(os.path.normpath(path))
            for listener in activity.listeners:
                listener(os.path.normpath(path))

    # Writing down.

    def _note(self, kind: type[PathEvent], given: Any) -> None:
        text = _as_text(given)
        if not text:
            return
        path = os.path.abspath(text)
        if "__pycache__" in path:
            return
        if self._budget.is_spent(kind, path):
            if kind is Read:
                start_quick_reads(self._budget)
            return
        is_near = self._budget.is_in_package_or_project(path)
        if kind is Tested and (not is_near or self._journal.has(Tested(path))):
            return
        between = callers.standard_modules_calling(stop_at_module_start=True)
        if self._is_machinery(kind, path, between):
            if not path.endswith((".py", ".pyc")):  # which the watcher of system calls passes over
                self._journal.add(Explained(path))
            return
        if "pkgutil" in between and kind is Tested:  # it asks of each name whether that is a folder
            return
        if is_near:
            self._note_activity(kind, path)
        if kind is Read:
            self._budget.note(Read(path, is_relative=not os.path.isabs(text)))
        elif kind is Listed and "pkgutil" in between:
            self._budget.note(Searched(path))
        else:
            self._budget.note(kind(path))
        climbing, dots, _ = text.partition(f"{os.sep}..{os.sep}")
        if dots and is_near:  # the folder that it climbs out of must exist
            self._budget.note(Tested(os.path.abspath(climbing)))

    def _is_machinery(self, kind: type[PathEvent], path: str, between: set[str]) -> bool:
        """Return whether Python uses a path for itself. `between` are the standard modules that led here."""
        is_loading_code = "importlib._bootstrap_external" in between and (kind is Listed or path in self._awaited_code)
        is_quoting_code = "linecache" in between and path.endswith((".py", ">"))
        return is_loading_code or is_quoting_code or not _MACHINERY.isdisjoint(between)

    def _note_activity(self, kind: type[PathEvent], path: str) -> None:
        if kind is Read:
            self._activities.files_read.add(path)
        if kind is Listed:
            self._activities.of_caller().listed.add(path)
        elif kind is Read and path.endswith(digests.SOURCE_AND_HEADER_SUFFIXES):
            self._activities.of_caller().read.add(path)


def _as_text(path: Any) -> str:
    """Return a path as a string, and "" for a descriptor or anything else."""
    if type(path) is str:
        return path
    if isinstance(path, str | bytes | os.PathLike):
        return os.fsdecode(path)
    return ""
