"""Show what a pack or bundle holds, and which machines it runs on."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from ..errors import PackError
from .output import megabytes, print_table


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="a pack, an app's folder or a onefile executable")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(options: argparse.Namespace) -> int:
    from ..checks.bundle import open_bundle
    from ..checks.inspect import inspect

    found = inspect(open_bundle(options.path))
    if options.json:
        print(json.dumps(found, indent=2))
    else:
        rows = []
        for op in found["ops"]:
            name = f"{op['provider']}:{op['name']}"
            rows += [(name, "fails, as it did when traced", "", "")] if op["failed_when_traced"] else []
            for variant in op["variants"]:
                size = "MISSING" if variant["size"] is None else megabytes(variant["size"])
                rows.append((name, variant["label"], size, variant["glibc"] or ""))
        print_table(("op", "variant", "size", "glibc"), rows)
        versions = (f"{key} {value}" for key, value in found["built_for"].items() if key not in ("system", "machine"))
        print(f"\nBuilt for {', '.join(versions)}.\nRuns on {found['runs_on']}.")
    if found["missing"]:
        raise PackError(f"{options.path} lacks {', '.join(found['missing'])}.\nBuild it again.")
    return 0
