"""Telling the app's part of a test suite's run from that of the tests, the runner and its plug-ins.

The app's code is the project's, other than its tests, and then whatever that imports. What it does counts.
"""

from __future__ import annotations

import itertools
import os
import re
import sys
from collections import defaultdict
from pathlib import Path

from ..config import console_scripts, load_settings
from ..installed import environment_prefixes, site_folders
from ..runs import ResolvedRun
from . import journal
from .journal import BY, EXPLAINED, IMPORTED, MODULE, NATIVE, PROBED, RUNNER, SPAWNED, Entries, word_for_command

_TEST_FILE = re.compile(r"(test_.*|.*_test|tests?|conftest)\.py")
_TEST_FOLDERS = {"test", "tests", "testing"}
# The kinds of entry that start with a path, and the others that count only if they are the app's doing.
_ABOUT_PATHS = (
    *(journal.READ, journal.TESTED, journal.LISTED, journal.SEARCHED, journal.MANY),
    *(journal.OPENED_BINARY, journal.MAPPED, journal.COMPILED),
)
_ABOUT_NAMES = (journal.DISTRIBUTION, journal.ENTRY_POINT, journal.HOST)


class Suite:
    def __init__(self, resolved: ResolvedRun, root: Path) -> None:
        self.app_packages = sorted({re.split(r"[.:\s]", target)[0] for target in console_scripts(root).values()})
        self._root = root
        self._sites = site_folders()
        self._environment = [*self._sites, *environment_prefixes(root)]
        named = [Path(os.path.abspath(resolved.folder / word.partition("::")[0])) for word in resolved.arguments]
        self._named_tests = set(filter(self._holds_only_tests, named))
        # Where all the app's programs are console scripts, a module outside their packages may be the tests' helper.
        commands_start = {run.command[0] for run in load_settings(root).runs if not run.is_test_suite}
        self._is_packaged = bool(self.app_packages) and commands_start <= console_scripts(root).keys()

        # These are known once the run has been sorted. The files of the app's code, and the names of its modules.
        self._reached_files: set[str] = set()
        self._reached_names: set[str] = set()
        # The top-level packages of which the app uses nothing.
        self._left_out: set[str] = set()

    def keep_apps_part(self, entries: Entries) -> set[str]:
        """Take the rest out of `entries`. Return the top-level packages that only the tests or the runner use."""
        self._follow_imports(entries, [""])  # a thread with only the standard library on its stack is the app's
        _drop_programs(entries, self._words_of_others_commands(entries))
        children = [(target, word_for_command(kind, target)) for kind, target in entries[journal.COMMAND]]
        self._follow_imports(entries, list(itertools.chain(*children)))
        packages = {name.partition(".")[0] for name, _ in entries[MODULE]}
        self._left_out = packages - self._reached_names - set(self.app_packages)
        for kind in (MODULE, PROBED):
            for name, file in list(entries[kind]):
                if name not in self._reached_names or self._is_test(Path(file)):
                    _drop(entries, kind, (name, file), file)

        hosts = set(entries[journal.HOST])
        self._drop_others_doing(entries)
        _drop_connections(entries, hosts - entries[journal.HOST])
        for entry in list(entries[NATIVE]):
            _, kind, path, *_ = entry
            if kind not in (journal.WROTE, journal.MADE) and self._is_not_the_apps(Path(path)):
                entries[EXPLAINED].add((path,))
                # A library stays, since what it is linked to would otherwise seem to have been opened.
                entries[NATIVE].difference_update([] if ".so" in path else [entry])
        return self._left_out

    # Modules.

    def _follow_imports(self, entries: Entries, starts: list[str]) -> None:
        """Reach the app's own code and these other starts, and all that they import."""
        files_by_name: dict[str, set[str]] = defaultdict(set)
        for name, file in entries[MODULE] | entries[PROBED]:
            files_by_name[name].add(file)
        imports_by_file: dict[str, set[str]] = defaultdict(set)
        for nearest, acts_for, kind, *rest in entries[BY]:
            if kind in (MODULE, PROBED, IMPORTED) and acts_for != RUNNER:
                imports_by_file[nearest].update(_with_parents(rest[0]))

        unread = [name for name, file in entries[MODULE] if self._is_apps_own(Path(file))]
        # A script has no name, and is known only by what it does.
        files = {file for entry in entries[BY] for file in entry[:2]}
        for file in (*starts, *(file for file in files if self._is_apps_own(Path(file)))):
            self._reached_files.add(file)
            unread += imports_by_file[file]
        while unread:
            name = unread.pop()
            if name in self._reached_names or name.partition(".")[0] in ("pytest", "_pytest"):
                continue
            self._reached_names.add(name)
            unread += _with_parents(name)
            for file in files_by_name[name]:
                if not self._is_test(Path(file)):
                    self._reached_files.add(file)
                    unread += imports_by_file[file]

    def _is_apps_own(self, path: Path) -> bool:
        name = self._name_in_project(path)
        if name is None or not path.is_file() or self._is_test(path):
            return False
        return not self._is_packaged or not {"src", *self.app_packages}.isdisjoint(name.with_suffix("").parts)

    # Everything else.

    def _words_of_others_commands(self, entries: Entries) -> set[str]:
        """Return the words that only the commands of the tests and the runner have."""
        apps, others = set(), set()
        for _, acts_for, kind, *rest in entries[BY]:
            if kind == SPAWNED and acts_for in self._reached_files:
                apps.update(rest)
            elif kind == SPAWNED:
                others.update(rest)
        return others - apps

    def _drop_others_doing(self, entries: Entries) -> None:
        verdicts: dict[tuple[str, ...], bool] = defaultdict(bool)
        for nearest, acts_for, *entry in entries[BY]:
            if entry[0] in (*_ABOUT_PATHS, *_ABOUT_NAMES):
                verdicts[tuple(entry)] |= self._counts(nearest, acts_for, entry[0], entry[1])
        for (kind, *rest), counts in verdicts.items():
            if not counts:
                _drop(entries, kind, tuple(rest), rest[0])

    def _counts(self, nearest: str, acts_for: str, kind: str, subject: str) -> bool:
        if kind in _ABOUT_PATHS and self._is_not_the_apps(Path(subject)):
            return False
        if acts_for in self._reached_files:
            return True
        if acts_for == RUNNER or nearest not in self._reached_files:
            return False
        # A test has called one of the app's libraries. That may keep what it learns of packages for the app's own call,
        # or may be serving the app's files.
        if kind in _ABOUT_PATHS:
            return self._is_in_package(Path(subject))
        return kind in (journal.DISTRIBUTION, journal.ENTRY_POINT)

    # Paths.

    def _is_not_the_apps(self, path: Path) -> bool:
        installed_name = self._name_in_site(path)
        package = re.split(r"[./]", installed_name)[0]
        return self._is_test(path) or package in self._left_out - sys.stdlib_module_names

    def _is_test(self, path: Path) -> bool:
        name = self._name_in_project(path)
        if name is None:
            return False
        is_named = not self._named_tests.isdisjoint((path, *path.parents))
        return is_named or bool(_TEST_FILE.fullmatch(path.name)) or not _TEST_FOLDERS.isdisjoint(name.parts)

    def _holds_only_tests(self, path: Path) -> bool:
        """Return whether a path that the runner is given is not also the app's code, as in `pytest src`."""
        name = self._name_in_project(path)
        if name is None or not os.path.exists(path) or name == Path() or set(name.parts) & {"src", *self.app_packages}:
            return False
        if not path.is_dir():
            return path.suffix == ".py"
        is_test = [bool(_TEST_FILE.fullmatch(file.name)) for file in path.glob("*.py") if file.name != "__init__.py"]
        return is_test.count(True) > is_test.count(False)

    def _is_in_package(self, path: Path) -> bool:
        is_own = any(str(folder / "__init__.py") in self._reached_files for folder in (path, *path.parents))
        return is_own or bool(self._name_in_site(path))

    def _name_in_project(self, path: Path) -> Path | None:
        """Return a path from the project's folder, or from site-packages if the project is installed there."""
        installed_name = self._name_in_site(path)
        if re.split(r"[./]", installed_name)[0] in self.app_packages:
            return Path(installed_name)
        if path.is_relative_to(self._root) and not any(map(path.is_relative_to, self._environment)):
            return path.relative_to(self._root)
        return None

    def _name_in_site(self, path: Path) -> str:
        for site in self._sites:
            if site in path.parents:
                return path.relative_to(site).as_posix()
        return ""


def _with_parents(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[:length]) for length in range(1, len(parts) + 1)]


def _drop(entries: Entries, kind: str, entry: tuple[str, ...], path: str) -> None:
    """The system calls show the same again, and must not bring it back."""
    entries[kind].discard(entry)
    entries[EXPLAINED].add((path,))


def _drop_programs(entries: Entries, tests_words: set[str]) -> None:
    """Drop the programs and child Pythons that are named by a word which only the tests' commands have."""
    for entry in list(entries[journal.STARTED]):
        if os.path.basename(entry[1]) in tests_words:
            entries[journal.STARTED].remove(entry)
    for kind, target in list(entries[journal.COMMAND]):
        if word_for_command(kind, target) in tests_words:
            entries[journal.COMMAND].remove((kind, target))


def _drop_connections(entries: Entries, tests_hosts: set[tuple[str, ...]]) -> None:
    """Drop what the system calls showed of the hosts that only the tests asked for."""
    names = {name for name, _ in tests_hosts} - {name for name, port in entries[journal.HOST] if port}
    ports = {port for _, port in tests_hosts}
    entries[journal.HOST] = {host for host in entries[journal.HOST] if host[0] not in names}
    entries[journal.CONNECTED] = {address for address in entries[journal.CONNECTED] if address[1] not in ports}
