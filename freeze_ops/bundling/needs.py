"""What a bundle needs from the machine that it runs on: programs, files, hosts and models."""

from __future__ import annotations

import os
from typing import NamedTuple

from ..config import Settings
from ..models import cache_of
from ..record import Evidence
from ..reporter import Reporter
from ..runtime import replay
from .home_files import advice_on_home_files, is_included_from_home, may_be_advised_from_home
from .models import models_left_out
from .own_files import is_excluded
from .wording import some_of


class Needs(NamedTuple):
    programs: list[str]
    # One that ends in a slash is a folder.
    files: list[str]
    hosts: list[str]
    models: list[str]


def needs_of(settings: Settings, evidence: Evidence) -> Needs:
    """Return what the runs used, and that is neither bundled nor waved away by a setting."""
    used = evidence.used
    included = set(map(os.path.basename, settings.include_programs))
    programs = [name for name in used.programs if name not in included and not settings.ignores_warnings_about(name)]
    files = set()
    for entry in used.machine_files:
        program, _, name = ("", "", entry) if entry.startswith(("/", "~")) else entry.partition(": ")
        is_settled = is_excluded(settings, name.rstrip("/")) or is_included_from_home(settings, name)
        if (not program or program in included) and not is_settled:
            files.add(name)

    left_out = models_left_out(settings, evidence)
    unneeded_caches = set(map(cache_of, evidence.models)) - set(map(cache_of, left_out))
    domains = tuple(f".{domain}" for cache in unneeded_caches for domain in cache.domains)
    hosts = [host for host in used.hosts if not f".{host.partition(':')[0]}".endswith(domains)]
    return Needs(programs, sorted(files), hosts, sorted({model.name for model in left_out}))


def warn_of_needs(settings: Settings, evidence: Evidence, reporter: Reporter) -> None:
    needs = needs_of(settings, evidence)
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
    at_home = list(filter(may_be_advised_from_home, needs.files))
    if at_home:
        reporter.warn(advice_on_home_files(settings, at_home))
    files = [name for name in needs.files if name not in at_home]
    if files:
        reporter.warn(
            f"the app read {some_of(files)}, which is not bundled, so each machine that it runs on needs that. "
            "Put one that it does without in exclude-files."
        )
    if needs.hosts:
        reporter.note(f"the app reaches {some_of(needs.hosts)} over the network")
