"""What a bundle needs from the machine that it runs on: programs, files and hosts."""

from __future__ import annotations

import os
from typing import NamedTuple

from ..config import Settings
from ..record import Usage
from ..reporter import Reporter
from ..runtime import replay
from .own_files import is_excluded
from .wording import some_of


class Needs(NamedTuple):
    programs: list[str]
    # One that ends in a slash is a folder.
    files: list[str]
    hosts: list[str]


def needs_of(settings: Settings, used: Usage) -> Needs:
    """Return what the runs used, and that is neither bundled nor waved away by a setting."""
    included = set(map(os.path.basename, settings.include_programs))
    programs = [name for name in used.programs if name not in included and not settings.ignores_warnings_about(name)]
    files = set()
    for entry in used.machine_files:
        program, _, name = ("", "", entry) if entry.startswith(("/", "~")) else entry.partition(": ")
        if (not program or program in included) and not is_excluded(settings, name.rstrip("/")):
            files.add(name)
    return Needs(programs, sorted(files), list(used.hosts))


def warn_of_needs(settings: Settings, used: Usage, reporter: Reporter) -> None:
    needs = needs_of(settings, used)
    tools = list(filter(replay.is_build_tool, needs.programs))
    programs = [name for name in needs.programs if name not in tools]
    if tools:
        reporter.warn(f"the app has another program run {some_of(tools)}, and a frozen app has no compiler.")
    if programs:
        quoted = ", ".join(f'"{name}"' for name in (*settings.include_programs, *programs))
        reporter.warn(
            f"the app starts {some_of(programs)}, which a customer's machine may lack. To bundle that, set "
            f"include-programs = [{quoted}] under [tool.freeze-ops]. Put one that it does without in ignore-warnings."
        )
    if needs.files:
        reporter.warn(
            f"the app read {some_of(needs.files)}, which is not bundled, so each machine that it runs on needs that. "
            "Put one that it does without in exclude-files."
        )
    if needs.hosts:
        reporter.note(f"the app reaches {some_of(needs.hosts)} over the network")
