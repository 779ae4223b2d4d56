"""Sorting the programs that a run started, and what it told child Pythons to run."""

from __future__ import annotations

import os
from pathlib import Path

from ..pack import is_inside
from ..record import is_module_name
from ..runtime import commands
from .journal import COMMAND, READ, STARTED, UNSEEN, WARNING, WROTE, Entries
from .layout import Layout

# These describe the machine that they are on, so a copy from another would be of no use. And any machine has a shell.
_ON_EVERY_MACHINE = frozenset(
    {"sh", "env", "which", "uname", "hostname", "lscpu", "nproc", "getconf", "sysctl", "dmesg", "sestatus", "df", "ps"}
    | {"ldconfig", "ldconfig.real", "nvidia-smi"}
)
# These start what the app tells them to. What any other program starts is that program's business.
_GO_BETWEENS = frozenset({"sh", "dash", "bash", "busybox", "env", "nice", "timeout", "xargs"})


class UsedPrograms:
    """The fields of a Usage that are about programs. Those that are files of the app's join `entries` as read."""

    def __init__(self, layout: Layout, entries: Entries) -> None:
        self.programs: set[str] = set()
        self.commands: set[str] = set()
        # Places in the environment.
        self.environment: set[str] = set()
        # The name of each of the system's programs, by the file that ran.
        self.names: dict[str, str] = {}
        self._layout = layout
        self._entries = entries
        self._started = {Path(path) for _, path, *_ in entries[STARTED]}
        for file, path, parent, *arguments in sorted(entries[STARTED]):
            if not file:
                self._add_python(Path(path), arguments)
            elif not self._is_the_systems(Path(parent)) or os.path.basename(parent) in _GO_BETWEENS:
                self._add_program(file, Path(path), arguments)
        for kind, target in entries[COMMAND]:
            if kind == commands.SCRIPT:
                self._add_script(Path(target))
            elif kind == commands.TEXT or is_module_name(target):
                self.commands.add(f"{kind} {target}")

    def _is_the_systems(self, path: Path) -> bool:
        layout = self._layout
        is_the_apps = layout.place_of(path) or layout.is_in_project(path) or layout.place_in_environment(path)
        return path != Path() and not is_the_apps

    def _add_program(self, file: str, path: Path, arguments: list[str]) -> None:
        if self._is_the_systems(path):
            is_about_machine = bool(arguments[1:]) and all(w.startswith(("/proc/", "/sys/")) for w in arguments[1:])
            was_written = (str(path),) in self._entries[WROTE]
            if path.name not in _ON_EVERY_MACHINE and not is_about_machine and not was_written:
                self.programs.add(path.name)
                self.names.setdefault(file, path.name)
        elif self._layout.place_of(path) or self._layout.is_in_project(path):
            self._entries[READ].add((str(path), ""))
        elif (commands.SCRIPT, str(path)) not in self._entries[COMMAND]:  # a console script may start as a shell's
            self.environment.add(self._layout.place_in_environment(path))

    def _add_python(self, path: Path, arguments: list[str]) -> None:
        command = commands.parse(arguments[1:])
        if command is None and arguments[:1] == [path.name]:  # it is asked about itself, as with --version
            self.programs.add(path.name)
        if command is not None and not set("IES").isdisjoint(command.flags):
            self._entries[UNSEEN].add(("the modules and ops of a child Python that was started with -I, -E or -S",))
        is_apps_work = command is not None and not self._is_systems_script(Path(command.target))
        if arguments[:1] == [path.name] and is_apps_work:  # it was found on PATH
            self.commands.add(f"{commands.PROGRAM} {path.name}")

    def _is_systems_script(self, path: Path) -> bool:
        return path in self._started and self._is_the_systems(path)

    def _add_script(self, path: Path) -> None:
        if self._is_systems_script(path):  # a program like any other, that happens to be written in Python
            self.programs.add(path.name)
            return
        placed = self._layout.place_of(path)
        place = placed.place if placed else self._layout.place_beside_code(path)
        if placed is None and os.path.dirname(self._layout.place_in_environment(path)) in ("bin", "Scripts"):
            self.commands.add(f"{commands.PROGRAM} {path.name}")
        elif is_inside(place):
            self.commands.add(f"{commands.SCRIPT} {place}")
        else:
            message = f"a child Python ran {path}, which a bundle will refuse. Move it into one of the app's packages."
            self._entries[WARNING].add((message,))
