"""Trace the declared runs, freeze the app with PyInstaller, and prove the bundle on those runs."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from .options import add_setting_flags, settings_in, split_at_dashes
from .output import Terminal, print_finding

split_arguments = split_at_dashes


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--no-prune] [SCRIPT | SPEC | CONSOLE_SCRIPT] [-- PYINSTALLER_ARGS]"
    parser.add_argument("target", nargs="?", help="what to build (default: the project's only console script)")
    add_setting_flags(parser, "build")


def run(options: argparse.Namespace) -> int:
    from ..building import build

    with Terminal() as terminal:
        results = build(options.target, options.passed_on or [], settings_in(options), terminal)
    has_failed = False
    for result in results:
        for finding in result.findings:
            print_finding(finding)
        summary = f"{_shown(result.executable)} ({result.size / 1e6:,.0f} MB)"
        if any(finding.is_failure for finding in result.findings):
            has_failed = True
            print(f"built {summary}, and it FAILED its proof. Do not ship it.")
        elif result.proven_runs:
            print(f"built {summary}, proven on: {', '.join(result.proven_runs)}")
        else:
            print(
                f"built {summary}. Not proven: that the app runs, and gives its unfrozen results. "
                "No run of it is declared; add one under [tool.freeze-ops.runs.NAME]."
            )
    return 1 if has_failed else 0


def _shown(path: Path) -> Path:
    if path.is_relative_to(os.getcwd()):
        return path.relative_to(os.getcwd())
    return path
