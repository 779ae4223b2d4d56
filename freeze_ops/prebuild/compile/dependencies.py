"""From what a step's tools read and looked for to the facts that its output rests on."""

from __future__ import annotations

import functools
import os
import stat
from pathlib import Path

from ...files import changed_ns
from ...record import GENERATED
from ...toolchain import LAUNCHERS
from . import facts, watcher
from .steps import PYTHON_LINK, SITE_LINK, Step
from .watcher import Lookup

_VERSIONED = (f"{SITE_LINK}/torch/", f"{SITE_LINK}/nvidia/")
_TEMPORARY_FOLDER_VARIABLES = ("TMPDIR", "TMP", "TEMP")
_NOT_FILES = ("/proc/", "/sys/", "/dev/")


class Dependencies:
    """The facts of one step that has just run in a workspace. Each path is named as the workspace sees it."""

    def __init__(self, step: Step, workspace: Path, started_ns: int) -> None:
        self.facts: dict[str, str] = {}
        self._step = step
        self._workspace = workspace
        self._started_ns = started_ns
        self._name_of = functools.cache(self._find_name)
        self._folder_exists = functools.cache(os.path.isdir)

    def add_lookups(self, lookups: list[Lookup], reported: list[str]) -> bool:
        """Add the facts in a watcher's log, and return True, if the log is whole.

        It is not if a tool is linked statically, or works in a daemon. `reported` is what the compiler says it read.
        """
        lookups, has_launcher = self._without_launchers_own(lookups)
        read = {self._name_of(each.path) for each in lookups if each.kind == watcher.READ}
        written = {self._name_of(each.path) for each in lookups if each.kind == watcher.WROTE}
        inputs = {*map(self._name_of, reported), *(each.name for each in self._step.objects)}
        # Some tools write their output under a longer name first.
        was_output_seen = any(name.startswith(("out.", "out-")) and name != "out.d" for name in written)
        if not inputs <= read or not (was_output_seen or has_launcher):
            return False
        its_own = set()
        for lookup in dict.fromkeys(each._replace(pid=0) for each in lookups):
            name = self._name_of(lookup.path)
            if lookup.kind == watcher.WROTE:
                its_own.add(name)
            if name not in its_own and not name.startswith(_NOT_FILES):
                self._add_lookup(lookup, name)
        return True

    def add_reported(self, reported: list[str]) -> None:
        """Add the files that the compiler says it read."""
        for name in map(self._name_of, reported):
            self._add_read(name, None)

    # The log.

    def _without_launchers_own(self, lookups: list[Lookup]) -> tuple[list[Lookup], bool]:
        """Drop what ccache and the like do in their own folders. Return the rest, and whether one ran."""
        launchers: set[int] = set()
        has_launcher = False
        command = " ".join(self._step.arguments)
        kept = []
        for lookup in lookups:
            if lookup.kind == watcher.PROGRAM:
                launchers.discard(lookup.pid)
                if Path(os.path.realpath(lookup.path)).stem in LAUNCHERS:
                    launchers.add(lookup.pid)
                    has_launcher = True
            name = self._name_of(lookup.path)
            is_the_steps = not os.path.isabs(name) or name in command
            if lookup.pid not in launchers or (lookup.kind == watcher.READ and is_the_steps):
                kept.append(lookup)
        return kept, has_launcher

    def _add_lookup(self, lookup: Lookup, name: str) -> None:
        path = self._step.links.absolute(name)
        if lookup.kind == watcher.READ and name.startswith(f"{GENERATED}/") and stat.S_ISREG(lookup.mode):
            self._add_read(name, lookup)
        elif not os.path.isabs(path):  # the workspace's own
            return
        elif not lookup.mode:
            self._add(facts.PRESENCE, self._outermost_absent(name), "")
        elif self._is_temporary(lookup, name, path):
            return
        elif lookup.kind == watcher.LISTED:
            self._add_checked(facts.NAMES, name, lookup)
        elif lookup.kind in (watcher.PROGRAM, watcher.LIBRARY):
            self._add_tool(lookup, name)
        elif lookup.kind == watcher.READ and stat.S_ISREG(lookup.mode):
            self._add_read(name, lookup)
        elif not name.startswith(_VERSIONED):
            self._add(facts.PRESENCE, name, facts.presence_of(lookup.mode))

    def _is_temporary(self, lookup: Lookup, name: str, path: str) -> bool:
        """Whether this is a tool's temporary file, or the folder of such files, which nvcc lists to tidy up."""
        if _is_temporary_folder(path):
            return True
        came_and_went = lookup.changed_ns >= self._started_ns and not os.path.exists(path)
        is_outside_the_sources = os.path.isabs(name) or _is_temporary_folder(os.path.dirname(path))
        return came_and_went and is_outside_the_sources

    def _add_tool(self, lookup: Lookup, name: str) -> None:
        self._add_checked(facts.STAMP if os.path.isabs(name) else facts.CONTENT, name, lookup)
        folder, program = os.path.split(lookup.path)
        may_be_from_path = lookup.kind == watcher.PROGRAM and folder in os.get_exec_path()
        if may_be_from_path and lookup.path not in self._step.command:
            self._add(facts.ON_PATH, program, facts.answer_now(f"{facts.ON_PATH} {program}"))

    def _outermost_absent(self, name: str) -> str:
        """Return the first part of a path that is missing, which stands for thousands of headers under it."""
        while not self._folder_exists(self._step.links.absolute(os.path.dirname(name))):
            parent = os.path.dirname(name)
            if not parent or os.path.exists(self._step.links.absolute(parent)):
                break
            name = parent
        return name

    # Facts.

    def _add_read(self, name: str, lookup: Lookup | None) -> None:
        if name.startswith(f"{GENERATED}/"):
            self._add(facts.IN_KEY, name, "")
        elif name.startswith(_VERSIONED):
            self._add_checked(facts.INSTALLED, name, lookup)
        else:
            self._add_checked(facts.CONTENT, name, lookup)
            if not name.startswith((f"{PYTHON_LINK}/", "/usr/")) and _uses_own_date(self._step.links.absolute(name)):
                self._add_checked(facts.STAMP, name, lookup)

    def _add_checked(self, kind: str, name: str, lookup: Lookup | None) -> None:
        """Add a fact as it is now, unless the file may not be the one that the tool saw."""
        path = self._step.links.absolute(name)
        answer = facts.answer_now(f"{kind} {path}")
        try:
            status = os.stat(path)
        except OSError:
            answer = facts.UNKNOWN
        else:
            is_same_file = lookup is None or (status.st_ino, status.st_ctime_ns) == (lookup.inode, lookup.changed_ns)
            # A new hard link to a file counts as a change too, and installers make those to their own.
            if kind != facts.INSTALLED and (not is_same_file or changed_ns(status) > self._started_ns):
                answer = facts.UNKNOWN
        self._add(kind, name, answer)

    def _add(self, kind: str, name: str, answer: str) -> None:
        question = f"{kind} {name}"
        if self.facts.setdefault(question, answer) != answer:  # it changed between two looks
            self.facts[question] = facts.UNKNOWN

    def _find_name(self, path: str) -> str:
        """Return a path as the workspace sees it: through one of its links, as one of its own, or else absolute."""
        path = path.replace(os.sep, "/")
        for workspace in (self._workspace, self._workspace.resolve()):
            if os.path.normcase(f"{path}/").startswith(os.path.normcase(f"{workspace.as_posix()}/")):
                path = path[len(workspace.as_posix()) + 1 :]
        if os.path.isabs(path):
            return self._step.links.relative_path(path)
        # Up to the first link, the folders are real ones, so ".." undoes them. Beyond it, only the system knows.
        links = dict(self._step.links.folders)
        parts = path.split("/")
        for count in range(1, len(parts) + 1):
            start = os.path.normpath("/".join(parts[:count]))
            if start in links:
                return "/".join([start, *filter(None, parts[count:])])
        return os.path.normpath(path).replace(os.sep, "/")


def _is_temporary_folder(path: str) -> bool:
    folders = [os.environ.get(variable) or "/tmp" for variable in _TEMPORARY_FOLDER_VARIABLES]
    return os.path.normpath(path) in map(os.path.normpath, folders)


def _uses_own_date(path: str) -> bool:
    try:
        return os.path.getsize(path) < 1 << 20 and b"__TIMESTAMP__" in Path(path).read_bytes()
    except OSError:
        return False
