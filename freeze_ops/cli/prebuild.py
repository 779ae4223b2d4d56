"""Compile ops into a pack."""

from __future__ import annotations

import argparse
import os

from ..config import find_root
from .options import add_build_flags, settings_in
from .output import Terminal, print_built


def configure(parser: argparse.ArgumentParser) -> None:
    add_build_flags(parser)
    parser.add_argument("--out", metavar="DIR", help="the pack's folder (default: build/freeze-ops)")


def run(options: argparse.Namespace) -> int:
    from ..prebuild.api import prebuild

    flags = {**settings_in(options), "out": options.out and os.path.abspath(options.out)}
    with Terminal() as terminal:
        built = prebuild(find_root(), flags, terminal)
    print_built(built)
    if not built.manifest.ops:
        terminal.warn("the pack has no ops.")
    work = f"{built.steps_run} compiles and links" if built.steps_run else "nothing to compile"
    shown = os.path.relpath(built.folder) if built.folder.is_relative_to(os.getcwd()) else built.folder
    print(f"pack: {shown} ({work})")
    return 0
