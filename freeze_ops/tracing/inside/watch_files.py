"""Noting the files that the app reads, lists, looks for and writes, in packages and in its project.

A training run can open millions of files, so each step here is cheap or is done a bounded number of times.
"""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

from ...installed import site_folders
from ...pack import digests
from ...runtime import callers, replay
from ..journal import LISTED, MADE, MODULE, READ, READ_MANY, SEARCHED, TESTED, WROTE, Journal
from ..task import Task
from .activity import Activities, is_own_work

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
# After this many files in one folder of a package, the whole folder counts as used.
_MOST_IN_PACKAGE_FOLDER = 200
# After this many under one folder of the project, outside packages, that folder is taken for the app's data.
_MOST_IN_PROJECT_FOLDER = 50
# A package makes its build folders before it loads, and so before most of what a run writes.
_MOST_WRITES = 5000
# What these read is not data of the app's: modules, lines for a traceback, metadata, and the script itself.
_MACHINERY = frozenset(
    {
        "importlib._bootstrap",
        "zipimport",
        "site",
        "linecache",
        "inspect",
        "importlib.metadata",
        "multiprocessing.spawn",
        callers.INTERPRETER,
    }
)


class FileWatcher:
    def __init__(self, task: Task, journal: Journal, activities: Activities) -> None:
        self._journal = journal
        self._activities = activities
        # How the paths start that are in packages, and those that are only in the project.
        self._in_packages = tuple(f"{site}{os.sep}" for site in site_folders())
        self._in_project = tuple(os.path.join(folder, "") for folder in (task.script_folder, task.root))
        self._counts: Counter[tuple[str, str]] = Counter()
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
                handlers[event](*arguments)

        sys.addaudithook(on_audit_event)
        replay.watch_path_tests(self._on_test)  # which raise no event

    def module_found(self, name: str, file: str) -> None:
        """Learn of a module's file, and so of the folder of its top-level package."""
        self._awaited_code[file] = name
        if file.startswith(self._in_packages) or name.partition(".")[0] in sys.stdlib_module_names:
            return
        levels = name.count(".") + os.path.basename(file).startswith("__init__.")
        if levels:
            package_folder = file
            for _ in range(levels):
                package_folder = os.path.dirname(package_folder)
            self._in_packages += (os.path.abspath(package_folder) + os.sep,)

    def note_read(self, file: str) -> None:
        """Note a file that the standard library has read for the app."""
        self._journal.add(READ, os.path.abspath(file), "")

    # Events.

    def _on_open(self, path: Any, mode: Any, flags: int) -> None:
        if flags & _WRITING:
            self._on_write(path)
        else:
            self._note(READ, path)

    def _on_list(self, path: Any) -> None:
        self._note(LISTED, path)

    def _on_test(self, path: Any) -> Any:
        if not is_own_work.get():
            self._note(TESTED, path)
        return path

    def _on_mkdir(self, path: Any, *_: Any) -> None:
        self._note(MADE, path)
        self._on_write(path)

    def _on_rename(self, source: Any, target: Any, *_: Any) -> None:
        self._on_write(target)

    def _on_native_read(self, path: Any, *_: Any) -> None:
        self._note(READ, path)

    def _on_exec(self, code: Any) -> None:
        """Note a module that is run by its path. Its source is needed even if only its .pyc was opened."""
        file = getattr(code, "co_filename", "")
        self._journal.is_holding()  # the script's own code ends Python's start-up
        if file in self._awaited_code:  # which may have been found by a mere probe, as runpy's is
            self._journal.add(MODULE, self._awaited_code.pop(file), file)
        elif file.endswith(".py"):
            between = callers.standard_modules_calling()
            if "importlib._bootstrap_external" in between and "importlib" not in between:  # not importlib.reload
                self.note_read(file)

    def _on_write(self, given: Any) -> None:
        self._note(WROTE, given)
        self._writes += 1
        path = _as_text(given)
        if self._writes < _MOST_WRITES and os.path.isabs(path) and "__pycache__" not in path:
            activity = self._activities.of_caller()
            activity.written.add(os.path.normpath(path))
            for listener in activity.listeners:
                listener(os.path.normpath(path))

    # Writing down.

    def _note(self, kind: str, given: Any) -> None:
        text = _as_text(given)
        if not text:
            return
        path = os.path.abspath(text)
        group = self._group_of(path)
        if group is None or "__pycache__" in path:
            return
        folder, limit = group
        if self._counts[kind, folder] > limit:
            return
        relative = "" if os.path.isabs(text) else text
        entry = (kind, path, relative) if kind == READ else (kind, path)
        if self._journal.has(*entry) and kind == TESTED:
            return
        between = callers.standard_modules_calling(stop_at_module_start=True)
        is_loading_code = "importlib._bootstrap_external" in between and path in self._awaited_code
        if is_loading_code or not _MACHINERY.isdisjoint(between):
            return
        if kind == LISTED and "pkgutil" in between:
            entry = (SEARCHED, path)
        elif kind == TESTED and "pkgutil" in between:  # it asks of each name whether that is a folder
            return
        self._note_activity(kind, path)
        if self._journal.has(*entry):
            return

        self._journal.add(*entry)
        climbing, dots, _ = text.partition(f"{os.sep}..{os.sep}")
        if dots:  # the folder that it climbs out of must exist
            self._journal.add(TESTED, os.path.abspath(climbing))
        if kind != LISTED or not path.startswith(self._in_packages):
            self._count(kind, folder, limit, relative)

    def _group_of(self, path: str) -> tuple[str, int] | None:
        """Return the folder that a path is counted under, and its limit, or None for a path that is of no interest."""
        if (path + os.sep).startswith(self._in_packages):
            return os.path.dirname(path), _MOST_IN_PACKAGE_FOLDER
        for prefix in self._in_project:
            if (path + os.sep).startswith(prefix):
                first, is_in_subfolder, _ = path[len(prefix) :].partition(os.sep)
                if is_in_subfolder and not path.endswith(digests.SOURCE_AND_HEADER_SUFFIXES):
                    return prefix + first, _MOST_IN_PROJECT_FOLDER
                return os.path.dirname(path), _MOST_IN_PACKAGE_FOLDER
        return None

    def _count(self, kind: str, folder: str, limit: int, relative: str) -> None:
        self._counts[kind, folder] += 1
        if self._counts[kind, folder] <= limit:
            return
        if kind == READ:
            self._journal.add(READ_MANY, folder, "relative" if relative else "")
        elif kind == TESTED and (folder + os.sep).startswith(self._in_packages):
            self._journal.add(LISTED, folder)

    def _note_activity(self, kind: str, path: str) -> None:
        if kind == READ:
            self._activities.files_read.add(path)
        if kind == LISTED:
            self._activities.of_caller().listed.add(path)
        elif kind == READ and path.endswith(digests.SOURCE_AND_HEADER_SUFFIXES):
            self._activities.of_caller().read.add(path)


def _as_text(path: Any) -> str:
    """Return a path as a string, and "" for a descriptor or anything else."""
    if type(path) is str:
        return path
    if isinstance(path, str | bytes | os.PathLike):
        return os.fsdecode(path)
    return ""
