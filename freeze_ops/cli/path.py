"""Print where a thing is."""

from __future__ import annotations

import argparse
from pathlib import Path

from ..config import find_root, load_settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("thing", choices=("pack", "cache", "hooks", "nuitka"))


def run(options: argparse.Namespace) -> int:
    from ..cache import cache_folder
    from ..installed import data_folder

    if options.thing == "pack":
        settings = load_settings(find_root(), after_prebuild=True)
        print(settings.prebuilt or settings.out)
    elif options.thing == "nuitka":
        print(Path(__file__).resolve().parent.parent / "freezers" / "nuitka_plugin.py")
    else:
        print(cache_folder() if options.thing == "cache" else data_folder("hooks"))
    return 0
