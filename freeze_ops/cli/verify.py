"""Run a bundle as on a machine with no toolchain."""

from __future__ import annotations

import argparse
from pathlib import Path

from ..config import values
from ..errors import SettingsError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--cpu LEVEL] BUNDLE [-- ARGS]"
    parser.epilog = "With --, the app is run too, with whatever follows it."
    parser.add_argument("bundle", type=Path, help="an app's folder or executable")
    parser.add_argument("--cpu", metavar="LEVEL", help="emulate x86-64-v2 or x86-64-v3 with qemu")


def run(options: argparse.Namespace) -> int:
    from ..checks.verify import verify

    try:
        (cpu,) = values.cpu_levels(options.cpu) if options.cpu else (None,)
    except ValueError:
        raise SettingsError(f"--cpu {options.cpu} is not one CPU level, such as x86-64-v2.") from None
    findings = verify(options.bundle, options.app_arguments, cpu, lambda line: print(line, flush=True))
    for finding in findings:
        print(f"{finding.status:8}{finding.subject}: {finding.detail}".replace("\n", "\n        "))
    return int(any(finding.status == "failed" for finding in findings))
