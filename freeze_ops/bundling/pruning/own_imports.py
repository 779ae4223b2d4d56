"""What the app's own code imports from outside itself."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...integrations import Module
from ...record import is_module_name
from ..locator import Locator
from ..modules import possible_imports

# Their first argument is a module's name.
_IMPORTING_CALLS = ("import_module", "__import__", "find_spec")


class OwnImport(NamedTuple):
    module: str
    file: Path
    importer: Path


def own_imports(
    scripts: Sequence[Path], also: Iterable[str], locator: Locator, is_own: Callable[[str, Path], bool]
) -> list[OwnImport]:
    """Follow the app's own modules, from its scripts and from those of the modules in `also` that are its own."""
    found = []
    seen = set()
    unread = [Module("", script) for script in scripts]

    def follow(name: str) -> Path | None:
        """Go on to a module if it is the app's. Return the file of any other that has not come up before."""
        file = None if name in seen else locator.module(name)
        seen.add(name)
        if file is None or file.is_dir():
            return None
        if not is_own(name, file):
            return file
        unread.append(Module(name, file))
        return None

    for name in also:
        if follow(name) is not None:
            seen.remove(name)
    while unread:
        importer = unread.pop()
        for name in (*possible_imports(importer), *_names_in_calls(importer)):
            file = follow(name)
            if file is not None:
                found.append(OwnImport(name, file, importer.path))
    return found


def _names_in_calls(module: Module) -> Iterator[str]:
    for node in module.nodes:
        if not isinstance(node, ast.Call) or not node.args:
            continue
        function = getattr(node.func, "attr", getattr(node.func, "id", ""))
        name = getattr(node.args[0], "value", None)
        if function in _IMPORTING_CALLS and isinstance(name, str) and is_module_name(name):
            yield name
