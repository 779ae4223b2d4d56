"""Make the project's pack into a wheel, for unfrozen programs on machines with no compiler."""

from __future__ import annotations

import argparse
from pathlib import Path

from ..config import find_root, load_settings
from ..errors import SettingsError
from .options import add_setting_flags, settings_in
from .output import Terminal, print_pack


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("dist"), metavar="DIR", help="where to put it (default: dist)")
    parser.add_argument("--name", help="the wheel's name (default: the project's, with -ops)")
    parser.add_argument("--version", help="the wheel's version (default: the project's, or 0)")
    add_setting_flags(parser, "wheel")


def run(options: argparse.Namespace) -> int:
    from .. import api
    from ..freezers import name_wheel, write_wheel

    settings = load_settings(find_root(), settings_in(options), after_prebuild=options.ops is None)
    name = name_wheel(settings.home, options.name, options.version)
    if options.out.exists() and not options.out.is_dir():
        raise SettingsError(f"{options.out} is a file.\nGive --out a folder.")
    with Terminal() as terminal:
        for key in ("ops", "exclude", "cpu", "accelerator", "cuda-arch"):
            if settings.prebuilt and settings_in(options)[key] is not None:
                terminal.warn(f"--{key} does nothing, since prebuilt is set and the wheel holds that pack as it is.")
        pack = api.pack_for_wheel(settings, terminal)
    print_pack(pack)
    if not pack.manifest.ops:
        raise SettingsError("the pack has no ops, so the wheel would do nothing.\nName some with --ops.")
    wheel = write_wheel(pack, options.out, name, traced=api.traced_packages(settings, pack), strict=settings.strict)
    print(f"wheel: {wheel}")
    return 0
