"""What of Python's own library a pruned bundle holds: all of it but its tests, and the parts that nothing asks for."""

from __future__ import annotations

import importlib.machinery
import os
import sys
import sysconfig
from collections.abc import Collection
from pathlib import Path

from ...installed import site_folders
from ..inventory import matches_any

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
# Its tests, and what only makes sense in an installed Python.
_NEVER = ("*.test", "*.tests", "*.idle_test", "*.__main__", "site")
_FOLDERS = (
    sysconfig.get_path("stdlib"),
    sysconfig.get_config_var("DESTSHARED") or os.path.join(sys.base_prefix, "DLLs"),
)
_PREFIXES = tuple(os.path.join(folder, "") for folder in _FOLDERS)
_SITES = tuple(os.path.join(site, "") for site in site_folders())


def is_standard(path: Path | str) -> bool:
    return str(path).startswith(_PREFIXES) and not str(path).startswith(_SITES)


def part_of(module: str) -> str:
    """Return the optional part that a module is in, or ""."""
    package = module.partition(".")[0]
    for part, packages in OPTIONAL_PARTS.items():
        if package in packages:
            return part
    return ""


def standard_modules(parts_left_out: Collection[str]) -> dict[str, Path]:
    """Return the file of each of its modules, by name."""
    modules = {}
    unread = [("", Path(folder)) for folder in _FOLDERS if os.path.isdir(folder)]
    while unread:
        prefix, folder = unread.pop()
        for path in sorted(folder.iterdir()):
            name = prefix + path.name.partition(".")[0]
            if name.partition(".")[0] not in sys.stdlib_module_names:
                continue
            if part_of(name) in parts_left_out or matches_any(name, _NEVER) or name.endswith(".__init__"):
                continue
            if (path / "__init__.py").is_file():
                modules[name] = path / "__init__.py"
                unread.append((f"{name}.", path))
            elif path.name.endswith((".py", *importlib.machinery.EXTENSION_SUFFIXES)):
                modules[name] = path
    return modules
