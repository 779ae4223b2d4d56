"""Run a bundle as on a machine with no toolchain."""

from __future__ import annotations

import argparse
import functools
from pathlib import Path

from ..config import values
from ..errors import SettingsError
from .options import split_at_dashes

split_arguments = split_at_dashes


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--cpu LEVEL] BUNDLE [-- ARGS]"
    parser.epilog = "With --, the app is run too, with whatever follows it."
    parser.add_argument("bundle", type=Path, help="an app's folder or executable")
    parser.add_argument("--cpu", metavar="LEVEL", help="emulate x86-64-v2 or x86-64-v3 with qemu")


def run(options: argparse.Namespace) -> int:
    from ..checks import verify

    announce = functools.partial(print, flush=True)
    findings = verify(options.bundle, options.passed_on, _cpu_level(options.cpu), announce)
    for finding in findings:
        print(f"{finding.status:8}{finding.subject}: {finding.detail}".replace("\n", "\n        "))
    if any(finding.status == "failed" for finding in findings):
        return 1
    return 0


def _cpu_level(text: str | None) -> str | None:
    if not text:
        return None
    try:
        (level,) = values.cpu_levels(text)
    except ValueError:
        raise SettingsError(f"--cpu {text} is not one CPU level, such as x86-64-v2.") from None
    return level
