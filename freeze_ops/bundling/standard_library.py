"""What of Python's own library a bundle holds: all of it but its tests, and the parts that nothing asks for."""

from __future__ import annotations

import importlib.machinery
import os
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from ..installed import STANDARD_FOLDERS
from .inventory import matches_any

# Its folder in a bundle. No import can name that, and PyInstaller's bootloader looks there for extension modules.
STANDARD_PLACE = f"python{sys.version_info.major}.{sys.version_info.minor}"
# Toolkits, tools and the users of large libraries. Each has the name that `keep` knows it by, and its modules.
OPTIONAL_PARTS = {
    "tkinter": ("tkinter", "_tkinter", "turtle"),
    "curses": ("curses", "_curses", "_curses_panel"),
    "readline": ("readline",),
    "dbm": ("_dbm", "_gdbm"),
    "nis": ("nis",),
    "idlelib": ("idlelib", "turtledemo"),
    "lib2to3": ("lib2to3",),
    "ensurepip": ("ensurepip",),
}
# Python's tests, and its caches.
_LEFT_FOLDERS = ("test", "tests", "idle_test", "__pycache__")
# Its own modules that sys.stdlib_module_names lacks.
_UNLISTED = ("_sysconfig*", "__phello__", "__hello__")


def part_of(module: str) -> str:
    """Return the optional part that a module is in, or ""."""
    package = module.partition(".")[0]
    for part, packages in OPTIONAL_PARTS.items():
        if package in packages:
            return part
    return ""


def standard_place(place: str) -> str:
    """Return where a bundle has a file, given its path from the folder of the standard library that it is in."""
    is_extension = "/" not in place and place.endswith(tuple(importlib.machinery.EXTENSION_SUFFIXES))
    return f"{STANDARD_PLACE}/lib-dynload/{place}" if is_extension else f"{STANDARD_PLACE}/{place}"


def standard_files(parts_left_out: Collection[str]) -> Iterator[tuple[str, Path]]:
    """Yield each of its files, with its path from the folder that it is in."""
    for top in filter(Path.is_dir, STANDARD_FOLDERS):
        for path in sorted(top.iterdir()):
            name = path.name.partition(".")[0]
            is_standard = name in sys.stdlib_module_names or matches_any(name, _UNLISTED)
            if not is_standard or name in _LEFT_FOLDERS or part_of(name) in parts_left_out:
                continue
            if path.name.endswith(tuple(importlib.machinery.all_suffixes())) and path.is_file():
                yield path.name, path
            for parent, folders, names in os.walk(path):
                folders[:] = sorted(set(folders).difference(_LEFT_FOLDERS))
                for file in filter(Path.is_file, (Path(parent, each) for each in sorted(names))):
                    yield file.relative_to(top).as_posix(), file
