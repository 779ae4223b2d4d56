"""Telling the app's part of a test suite's run from that of the tests, the runner and its plug-ins.

The app's code is the project's, other than its tests, and then whatever that imports. What it does counts.
"""

from __future__ import annotations

import os
import re
import sys
from collections import defaultdict
from pathlib import Path

from ..config import console_scripts, load_settings
from ..installed import Owners
from ..runs import ResolvedRun
from .events import (
    RUNNER,
    ChildPython,
    Compiled,
    Connected,
    DoneBy,
    EntryPointSelected,
    Event,
    Events,
    Explained,
    Imported,
    ImportedAgain,
    Listed,
    LookedUp,
    Made,
    Mapped,
    MetadataRead,
    ModuleFound,
    Native,
    OpenedBinary,
    PathEvent,
    Read,
    Searched,
    Spawned,
    Started,
    Tested,
    TooMany,
    Wrote,
)
from .journal import word_for_command

_TEST_FILE = re.compile(r"(test_.*|.*_test|tests?|conftest)\.py")
_TEST_FOLDERS = {"test", "tests", "testing"}
# The kinds of event that count only if they are the app's doing.
_ABOUT_PATHS = (Read, Tested, Listed, Searched, TooMany, OpenedBinary, Mapped, Compiled)
_ABOUT_PACKAGES = (MetadataRead, EntryPointSelected)


class Suite:
    def __init__(self, resolved: ResolvedRun, root: Path) -> None:
        self.app_packages = sorted({re.split(r"[.:\s]", target)[0] for target in console_scripts(root).values()})
        self._root = root
        self._owners = Owners(root)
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

    def keep_apps_part(self, events: Events) -> set[str]:
        """Take the rest out of `events`. Return the top-level packages that only the tests or the runner use."""
        self._follow_imports(events, [""])  # a thread with only the standard library on its stack is the app's
        _drop_programs(events, self._words_of_others_commands(events))
        children = []
        for child in events[ChildPython]:
            children += [child.target, word_for_command(child.kind, child.target)]
        self._follow_imports(events, children)

        packages = {module.name.partition(".")[0] for module in events[Imported]}
        self._left_out = packages - self._reached_names - set(self.app_packages)
        for module in events.modules():
            if module.name not in self._reached_names or self._is_test(Path(module.path)):
                events.explain(module)
        hosts = set(events[LookedUp])
        self._drop_others_doing(events)
        _drop_connections(events, hosts - events[LookedUp])
        for native in list(events[Native]):
            path = native.use.path
            if not isinstance(native.use, Wrote | Made) and self._is_not_the_apps(Path(path)):
                events.add(Explained(path))
                # A library stays, since what it is linked to would otherwise seem to have been opened.
                if ".so" not in path:
                    events.discard(native)
        return self._left_out

    # Modules.

    def _follow_imports(self, events: Events, starts: list[str]) -> None:
        """Reach the app's own code and these other starts, and all that they import."""
        files_by_name: dict[str, set[str]] = defaultdict(set)
        for module in events.modules():
            files_by_name[module.name].add(module.path)
        imports_by_file: dict[str, set[str]] = defaultdict(set)
        files = set()  # a script has no name, and is known only by what it does
        for done in events[DoneBy]:
            files.update([done.nearest, done.acts_for])
            if isinstance(done.deed, ModuleFound | ImportedAgain) and done.acts_for != RUNNER:
                imports_by_file[done.nearest].update(_with_parents(done.deed.name))

        unread = [module.name for module in events[Imported] if self._is_apps_own(Path(module.path))]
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

    def _words_of_others_commands(self, events: Events) -> set[str]:
        """Return the words that only the commands of the tests and the runner have."""
        apps, others = set(), set()
        for done in events[DoneBy]:
            if isinstance(done.deed, Spawned) and done.acts_for in self._reached_files:
                apps.add(done.deed.name)
            elif isinstance(done.deed, Spawned):
                others.add(done.deed.name)
        return others - apps

    def _drop_others_doing(self, events: Events) -> None:
        verdicts: dict[Event, bool] = defaultdict(bool)
        for done in events[DoneBy]:
            if isinstance(done.deed, (*_ABOUT_PATHS, *_ABOUT_PACKAGES, LookedUp)):
                verdicts[done.deed] |= self._counts(done.nearest, done.acts_for, done.deed)
        for deed, counts in verdicts.items():
            if not counts and isinstance(deed, PathEvent):
                events.explain(deed)
            elif not counts:
                events.discard(deed)

    def _counts(self, nearest: str, acts_for: str, deed: Event) -> bool:
        if isinstance(deed, PathEvent) and self._is_not_the_apps(Path(deed.path)):
            return False
        if acts_for in self._reached_files:
            return True
        if acts_for == RUNNER or nearest not in self._reached_files:
            return False
        # A test has called one of the app's libraries. That may keep what it learns of packages for the app's own call,
        # or may be serving the app's files.
        if isinstance(deed, PathEvent):
            return self._is_in_package(Path(deed.path))
        return isinstance(deed, _ABOUT_PACKAGES)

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
        if self._owners.of(path).is_in_project:
            return path.relative_to(self._root)
        return None

    def _name_in_site(self, path: Path) -> str:
        ownership = self._owners.of(path)
        return ownership.place if ownership.is_in_package else ""


def _with_parents(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[:length]) for length in range(1, len(parts) + 1)]


def _drop_programs(events: Events, tests_words: set[str]) -> None:
    """Drop the programs and child Pythons that are named by a word which only the tests' commands have."""
    events.remove_if(Started, lambda started: os.path.basename(started.path) in tests_words)
    events.remove_if(ChildPython, lambda child: word_for_command(child.kind, child.target) in tests_words)


def _drop_connections(events: Events, tests_hosts: set[LookedUp]) -> None:
    """Drop what the system calls showed of the hosts that only the tests asked for."""
    names = {host.name for host in tests_hosts} - {host.name for host in events[LookedUp] if host.port}
    ports = {host.port for host in tests_hosts}
    events.remove_if(LookedUp, lambda host: host.name in names)
    events.remove_if(Connected, lambda address: address.port in ports)
