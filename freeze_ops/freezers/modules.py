"""The Python modules of an app and of the packages that it uses, found without importing any."""

from __future__ import annotations

import ast
import functools
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..installed import package_folders, package_modules, site_folders, walk_package

_NATIVE_SOURCES = (".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".tr", ".dp", ".metal", ".mm")


@functools.cache
def _sites() -> tuple[str, ...]:
    return tuple(f"{site}{os.sep}" for site in site_folders())


def is_own(module: str, path: Path) -> bool:
    """Whether a module is the app's own code, and not a library's."""
    top = module.partition(".")[0]
    return top not in sys.stdlib_module_names and top != "freeze_ops" and not str(path).startswith(_sites())


def parse(path: Path) -> ast.AST:
    """An empty tree for a file that is not Python; that is for the freezer to report."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def run_side_modules() -> dict[str, Path]:
    """The part of freeze-ops that goes into a bundle or a wheel."""
    parts = ("freeze_ops.runtime", "freeze_ops.pack", "freeze_ops.errors")
    return {name: path for name, path in package_modules("freeze_ops").items() if name.startswith(parts)}


def package_data(package: str) -> dict[str, Path]:
    """A package's files that are neither code nor native sources, by their place in a bundle."""
    code = (".py", ".pyc", ".pyi", ".so", ".pyd", ".md", *_NATIVE_SOURCES)
    return {relative.as_posix(): path for path, relative in walk_package(package) if path.suffix not in code}


def reachable_modules(
    scripts: Sequence[Path], also: Sequence[str] = (), excluded: Sequence[str] = ()
) -> dict[str, Path]:
    """For a freezer that has no module graph to offer: the app's own modules, and the whole of each package
    that they import."""
    folders = [
        *(script.parent for script in scripts),
        *(Path(entry or os.curdir).absolute() for entry in sys.path),
    ]
    modules: dict[str, Path] = {}
    libraries = {name.partition(".")[0] for name in also}
    unread = [("", script) for script in scripts]
    while unread:
        package, path = unread.pop()
        for name in _imported(parse(path), package):
            stems = (folder.joinpath(*name.split(".")) for folder in folders)
            found = next((p for s in stems for p in (s / "__init__.py", s.with_suffix(".py")) if p.is_file()), None)
            if found is None or not is_own(name, found):
                libraries.add(name.partition(".")[0])
            elif name not in modules:
                modules[name] = found
                unread.append((name if found.stem == "__init__" else name.rpartition(".")[0], found))
    libraries -= {*sys.stdlib_module_names, *modules, *excluded}
    for library in sorted(libraries):
        modules |= package_modules(library)
    # Those that matter to us, where they come in only through another library.
    for name in (name for name in ("deepspeed", "torch", "triton") if name not in (*libraries, *excluded)):
        statement = re.compile(rf"^\s*(from|import) {name}\b".encode(), re.M)
        users = (path for module, path in modules.items() if not module.startswith("freeze_ops"))
        if package_folders(name) and any(statement.search(path.read_bytes()) for path in users):
            modules |= package_modules(name)
    return modules


def _imported(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parents = package.split(".") if package else []
            base = parents[: len(parents) - node.level + 1] if node.level else []
            names = [".".join(filter(None, [*base, node.module, alias.name.strip("*")])) for alias in node.names]
        for parts in (name.split(".") for name in names if name):
            yield from (".".join(parts[: count + 1]) for count in range(len(parts)))
