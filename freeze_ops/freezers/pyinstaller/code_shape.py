"""What PyInstaller's analysis takes from a module's code: its imports, and the libraries and metadata that it names."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from pathlib import Path

from ...cache import key_of

# The last names of the functions whose arguments it reads: ctypes', importlib's and pkg_resources'.
_WATCHED_CALLS = frozenset(
    {
        *("CDLL", "WinDLL", "OleDLL", "PyDLL", "LoadLibrary", "find_library"),
        *("metadata", "distribution", "version", "files", "requires", "get_distribution", "require"),
        *("import_module", "__import__", "declare_namespace", "extend_path"),
    }
)
_LIBRARY_LOADERS = ("cdll", "windll", "oledll", "pydll")


def shape_of(path: Path) -> str:
    """Return a digest that any edit changes if it could change an analysis. It is "" for what is not Python."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            source = path.read_bytes()
            compile(source, path, "exec", dont_inherit=True)
            tree = ast.parse(source)
    except (OSError, SyntaxError, ValueError, RecursionError):
        return ""
    parts = list(_features(tree, ()))
    if path.stem == "__init__":  # `from package import name` means its variable, or else its module
        parts += sorted(_names_bound(tree))
    return key_of(parts)


def _features(node: ast.AST, around: tuple[str, ...]) -> Iterator[str]:
    """Yield each thing that matters, with the blocks around it: an import in a `try` or a function is another."""
    if _matters(node):
        yield f"{around} {ast.dump(node)}"
    for field, value in ast.iter_fields(node):
        inner = around
        if isinstance(node, ast.stmt | ast.ExceptHandler) and field in ("body", "orelse", "handlers", "finalbody"):
            condition = ast.dump(node.test) if isinstance(node, ast.If | ast.While) else ""
            inner = (*around, f"{type(node).__name__} {field} {condition}")
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                yield from _features(child, inner)


def _matters(node: ast.AST) -> bool:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return True
    if isinstance(node, ast.Call):
        return _last_name(node.func) in _WATCHED_CALLS
    if isinstance(node, ast.Attribute):
        return _last_name(node.value) in _LIBRARY_LOADERS
    if isinstance(node, ast.Assign | ast.AugAssign):
        return "id='__all__'" in ast.dump(node) or "id='__path__'" in ast.dump(node)
    return False


def _last_name(node: ast.AST) -> str:
    return str(getattr(node, "attr", getattr(node, "id", "")))


def _names_bound(node: ast.AST) -> set[str]:
    """Return the names that a module's own statements assign, define or delete."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        return {f"{type(node.ctx).__name__} {node.id}"}
    names: set[str] = set()
    for child in ast.iter_child_nodes(node):
        names |= _names_bound(child)
    return names
