"""Reading what Python code imports, without importing anything."""

from __future__ import annotations

import ast
import importlib.machinery
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..config import Settings
from ..installed import Owner, Owners, package_folders, package_modules
from ..integrations import Module, libraries
from ..record import Usage, is_module_name
from .locator import Locator

_RUN_SIDE = ("freeze_ops.runtime", "freeze_ops.pack", "freeze_ops.errors")
# A file that ends in a plain .so may be a library. If it is a module, Python finds it in the bundle all the same.
_MODULE_SUFFIXES = (".py", *(suffix for suffix in importlib.machinery.EXTENSION_SUFFIXES if suffix != ".so"))
# Their first argument is a module's name.
_IMPORTING_CALLS = ("import_module", "__import__", "find_spec")
_RUNNERS_PACKAGES = ("pytest", "_pytest")


def module_at(place: str) -> str:
    """Return the name that a file is imported by, or "" if it is no module."""
    for suffix in _MODULE_SUFFIXES if place.endswith(_MODULE_SUFFIXES) else ():
        stem = place.removesuffix(suffix)
        if "." not in stem and is_module_name(stem.replace("/", ".")):
            return stem.replace("/", ".").removesuffix(".__init__")
    return ""


def is_under(module: str, packages: Sequence[str]) -> bool:
    return bool(packages) and f"{module}.".startswith(tuple(f"{package}." for package in packages))


def run_side_modules() -> dict[str, Path]:
    """Return the part of freeze-ops that goes into a bundle or a wheel."""
    return {name: path for name, path in package_modules("freeze_ops").items() if name.startswith(_RUN_SIDE)}


def reachable_modules(
    scripts: Sequence[Path], also: Sequence[str] = (), excluded: Sequence[str] = ()
) -> dict[str, Path]:
    """Return the app's own modules, and the whole of each package that they import.

    This is for a freezer that has no module graph to offer.
    """
    modules, packages = _follow_own_imports(scripts)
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


def unused_runner(settings: Settings, scripts: Sequence[Path], used: Usage) -> Sequence[str]:
    """Return pytest's packages if a test suite is one of the runs, unless the app has a use for them too.

    A freezer would find them through the helpers that many libraries have for their own tests.
    """
    if not any(run.is_test_suite for run in settings.runs):
        return ()
    _, imported = _follow_own_imports(scripts)
    return _RUNNERS_PACKAGES if imported.union(used.found_modules).isdisjoint(_RUNNERS_PACKAGES) else ()


def imported_names(module: Module) -> Iterator[str]:
    """Yield every name that could be a module that this one imports, by a statement or by a call."""
    yield from _names_in_statements(module)
    for node in module.nodes:
        if not isinstance(node, ast.Call) or not node.args:
            continue
        function = getattr(node.func, "attr", getattr(node.func, "id", ""))
        name = getattr(node.args[0], "value", None)
        if function in _IMPORTING_CALLS and isinstance(name, str) and is_module_name(name):
            parts = name.split(".")
            yield from (".".join(parts[:length]) for length in range(1, len(parts) + 1))


def _follow_own_imports(scripts: Sequence[Path]) -> tuple[dict[str, Path], set[str]]:
    """Return the app's own modules, and the other top-level packages that those import."""
    locator, owners = Locator(scripts[-1].parent, scripts, Usage()), Owners(scripts[-1].parent)
    known = {*sys.stdlib_module_names, "freeze_ops", *(library.name for library in libraries())}
    own: dict[str, Path] = {}
    packages = set()
    unread = [Module("", script) for script in scripts]
    while unread:
        for name in _names_in_statements(unread.pop()):
            package, path = name.partition(".")[0], locator.module(name)
            if path is None or path.suffix != ".py" or package in known or owners.of(path).owner is Owner.DISTRIBUTION:
                packages.add(package)
            elif name not in own:
                own[name] = path
                unread.append(Module(name, path))
    return own, packages


def _names_in_statements(module: Module) -> Iterator[str]:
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


def _is_imported_by_any(package: str, modules: dict[str, Path]) -> bool:
    statement = re.compile(rf"^[ \t]*(from|import) {package}\b".encode(), re.MULTILINE)
    for name, path in modules.items():
        if not name.startswith("freeze_ops") and statement.search(path.read_bytes()):
            return True
    return False
