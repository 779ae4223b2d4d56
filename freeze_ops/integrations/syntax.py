"""Reading an app's syntax tree, for the integrations' scans."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .app import Module


def last_name(node: ast.AST) -> str:
    """Return `c` for the expressions `c` and `a.b.c`, and "" for any other."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        return node.attr
    return ""


def constant_of(node: ast.AST | None) -> object:
    """Return the value of a constant, or None for anything that is computed."""
    if isinstance(node, ast.Constant):
        return node.value
    return None


def imported_names(module: Module) -> Iterator[tuple[str, str]]:
    """Yield (full name, the name that the module uses for it) for each import. A relative one starts with a dot."""
    for node in module.nodes:
        if isinstance(node, ast.Import):
            prefix = ""
        elif isinstance(node, ast.ImportFrom):
            prefix = "." * node.level
            if node.module:
                prefix += f"{node.module}."
        else:
            continue
        for alias in node.names:
            yield prefix + alias.name, alias.asname or alias.name


def uses_any(module: Module, endings: tuple[str, ...]) -> bool:
    """Return whether a module's code, and not merely its comments or strings, names something with such a name.

    Imports are followed, so with `from torch import jit as j`, `j.script` is torch.jit.script.
    """
    aliases: dict[str, str] = {}
    starred = [""]
    names = []
    for full_name, local_name in imported_names(module):
        aliases[local_name] = full_name
        if local_name == "*":
            starred.append(full_name.removesuffix("*"))
    for node in module.nodes:
        first, dot, rest = _dotted_name(node).partition(".")
        if first in aliases:
            names.append(aliases[first] + dot + rest)
        elif first:
            names += [prefix + first + dot + rest for prefix in starred]
    dotted_endings = tuple(f".{ending}" for ending in endings)
    return any(f".{name}".endswith(dotted_endings) for name in names)


def _dotted_name(node: ast.AST) -> str:
    """Return `a.b.c` for that expression, `?.c` for `f().c`, and "" for any other."""
    if isinstance(node, ast.Name):
        return node.id
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    if not parts:
        return ""
    return ".".join([last_name(node) or "?", *reversed(parts)])
