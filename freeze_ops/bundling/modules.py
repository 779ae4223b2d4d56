"""The Python modules of an app and of the packages that it uses, found without importing any."""

from __future__ import annotations

import ast
import functools
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..installed import package_folders, package_modules, site_folders
from ..integrations import Module, libraries

_RUN_SIDE = ("freeze_ops.runtime", "freeze_ops.pack", "freeze_ops.errors")


def is_own_module(name: str, path: Path) -> bool:
    """Return whether a module is the app's own code, and not a library's."""
    package = name.partition(".")[0]
    if package in sys.stdlib_module_names or package == "freeze_ops" or package in _library_names():
        return False
    return not str(path).startswith(_site_prefixes())


def run_side_modules() -> dict[str, Path]:
    """Return the part of freeze-ops that goes into a bundle or a wheel."""
    return {name: path for name, path in package_modules("freeze_ops").items() if name.startswith(_RUN_SIDE)}


def reachable_modules(
    scripts: Sequence[Path], also: Sequence[str] = (), excluded: Sequence[str] = ()
) -> dict[str, Path]:
    """Return the app's own modules, and the whole of each package that they import.

    This is for a freezer that has no module graph to offer.
    """
    modules, packages = follow_own_imports(scripts)
    packages.update(name.partition(".")[0] for name in also)
    packages -= {*sys.stdlib_module_names, *modules, *excluded}
    for package in sorted(packages):
        modules |= package_modules(package)
    # Those that matter to us, where they come in only through another library.
    for library in libraries():
        is_undecided = library.name not in packages and library.name not in excluded
        if is_undecided and package_folders(library.name) and _is_imported_by_any(library.name, modules):
            modules |= package_modules(library.name)
    return modules


@functools.cache
def _library_names() -> set[str]:
    """Return the libraries that have an integration. One that is installed in place is still not the app's."""
    return {library.name for library in libraries()}


@functools.cache
def _site_prefixes() -> tuple[str, ...]:
    return tuple(f"{site}{os.sep}" for site in site_folders())


def follow_own_imports(scripts: Sequence[Path]) -> tuple[dict[str, Path], set[str]]:
    """Return the app's own modules, and the other top-level packages that those import."""
    search_path = [script.parent for script in scripts]
    for entry in sys.path:
        search_path.append(Path(entry or os.curdir).absolute())
    own: dict[str, Path] = {}
    packages = set()
    unread = [Module("", script) for script in scripts]
    while unread:
        for name in possible_imports(unread.pop()):
            path = _find_source(name, search_path)
            if path is None or not is_own_module(name, path):
                packages.add(name.partition(".")[0])
            elif name not in own:
                own[name] = path
                unread.append(Module(name, path))
    return own, packages


def possible_imports(module: Module) -> Iterator[str]:
    """Yield every name that could be a module that this one imports, with the packages above it."""
    own_package = list(filter(None, module.name.split(".")))
    if module.path.stem != "__init__":
        own_package = own_package[:-1]
    for node in module.nodes:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        parents = []
        if isinstance(node, ast.ImportFrom):
            if node.level:
                parents = own_package[: len(own_package) - node.level + 1]
            if node.module:
                parents += node.module.split(".")
        for alias in node.names:
            parts = parents + list(filter(None, alias.name.strip("*").split(".")))
            for length in range(1, len(parts) + 1):
                yield ".".join(parts[:length])


def _find_source(name: str, search_path: list[Path]) -> Path | None:
    for folder in search_path:
        stem = folder.joinpath(*name.split("."))
        for path in (stem / "__init__.py", stem.with_suffix(".py")):
            if path.is_file():
                return path
    return None


def _is_imported_by_any(package: str, modules: dict[str, Path]) -> bool:
    statement = re.compile(rf"^[ \t]*(from|import) {package}\b".encode(), re.MULTILINE)
    for name, path in modules.items():
        if not name.startswith("freeze_ops") and statement.search(path.read_bytes()):
            return True
    return False
