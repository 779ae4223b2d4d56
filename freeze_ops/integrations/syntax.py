"""Reading an app's syntax tree, for the integrations' scans."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..prebuild import Module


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
