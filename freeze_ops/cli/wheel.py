"""Make the project's pack into a wheel, for unfrozen programs on machines with no compiler."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from ..config import TRACE_RECORD, find_root, load_settings, read_pyproject
from ..errors import SettingsError
from .options import add_build_flags, settings_in
from .output import Terminal, print_built


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("dist"), metavar="DIR", help="where to put it (default: dist)")
    parser.add_argument("--name", help="the wheel's name (default: the project's, with -ops)")
    parser.add_argument("--version", help="the wheel's version (default: the project's, or 0)")
    parser.add_argument(
        "--strict",
        action=argparse.BooleanOptionalAction,
        help="make a missing op an error, not a JIT compile",
    )
    add_build_flags(parser)


def run(options: argparse.Namespace) -> int:
    from ..freezers.wheel import check_names, write_wheel
    from ..prebuild.api import build_project
    from ..prebuild.build import Built
    from ..prebuild.prebuilt import open_prebuilt
    from ..record import read_record

    root = find_root()
    settings = load_settings(root, settings_in(options), after_prebuild=options.ops is None)
    project = read_pyproject(root).get("project", {})
    folder_name = re.sub(r"[^A-Za-z0-9]+", "-", root.name).strip("-") or "app"
    name = options.name or f"{project.get('name', folder_name)}-ops"
    version = options.version or str(project.get("version", "0"))
    check_names(name, version)
    if options.out.exists() and not options.out.is_dir():
        raise SettingsError(f"{options.out} is a file.\nGive --out a folder.")
    with Terminal() as terminal:
        if settings.prebuilt:
            built = Built(settings.prebuilt, open_prebuilt(settings.prebuilt))
        else:
            built = build_project(settings, terminal, None)
    print_built(built)
    if not built.manifest.ops:
        raise SettingsError("the pack has no ops, so the wheel would do nothing.\nName some with --ops.")
    held = {op.name for op in built.manifest.ops}
    traced = {load.package for load in read_record(root / TRACE_RECORD).loads if load.name in held}
    print(f"wheel: {write_wheel(built, options.out, name, version, traced=traced, strict=settings.strict)}")
    return 0
