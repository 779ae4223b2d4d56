"""Run an app once, and record the ops, modules, files and libraries that it uses."""

from __future__ import annotations

import argparse

from ..config import TRACE_RECORD
from ..errors import FreezeOpsError, SettingsError
from .output import Terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--fresh] (SCRIPT | -m MODULE) [ARGS]"
    parser.add_argument("--fresh", action="store_true", help="replace the record instead of adding to it")


def split_arguments(arguments: list[str]) -> tuple[list[str], list[str] | None]:
    """Return our own flags, and the app's command line, which starts at the first word that is not one."""
    for position, word in enumerate(arguments):
        if word == "--":
            return arguments[:position], arguments[position + 1 :]
        if word == "-m" or not word.startswith("-"):
            return arguments[:position], arguments[position:]
    return arguments, None


def run(options: argparse.Namespace) -> int:
    from ..bundling import warn_of_files_not_bundled
    from ..tracing import trace

    if not options.passed_on or options.passed_on == ["-m"]:
        raise SettingsError("trace needs a script, or -m and a module.")
    terminal = Terminal()
    result = trace(options.passed_on, terminal, fresh=options.fresh)
    # On standard error, because standard output is the app's.
    warn_of_files_not_bundled(result.settings, result.seen.used, terminal)
    terminal.note(f"recorded in {result.settings.root / TRACE_RECORD}: {', '.join(result.seen.summary())}")

    problems = list(result.problems)
    if result.status != 0:
        problems.append(f"the app ended with status {result.status}. What it loaded until then is kept.")
    if problems:
        raise FreezeOpsError("\n".join(problems))
    return 0
