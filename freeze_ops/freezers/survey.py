"""What an app's code shows that it will need."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import SettingsError
from ..prebuild.deepspeed_config import OPS_OF_CLASS, ops_of_config, ops_of_file
from .modules import is_own, parse

MAIN = "__main__"
# Adapters cover these, or they only mention the loader.
_KNOWN = ("torch", "functorch", "torchgen", "deepspeed", "triton", "freeze_ops", "setuptools", "PyInstaller")
_LOADERS = ("load", "load_inline", "_jit_compile")
_TRITON = re.compile(rb"\btriton\.jit\b|from triton import .*\bjit\b")
_TORCHSCRIPT = re.compile(rb"\bjit\.(script|interface)|from torch\.jit import .*\bscript")
_TORCH_COMPILE = re.compile(rb"\btorch\.compile\b|from torch import .*\bcompile\b")


@dataclass
class Survey:
    imports_deepspeed: bool = False
    uses_triton: bool = False
    uses_torch_compile: bool = False
    # The reason, by op. The first are DeepSpeed's; the second are arguments of freeze_ops.load.
    implied_ops: dict[str, str] = field(default_factory=dict)
    loaded_ops: dict[str, str] = field(default_factory=dict)
    builder_classes: set[str] = field(default_factory=set)
    # A file that calls torch's loader, by top-level package.
    jit_callers: dict[str, Path] = field(default_factory=dict)
    # Modules whose source text Triton or TorchScript reads. The entry script is MAIN.
    own_sources: set[str] = field(default_factory=set)
    library_sources: set[str] = field(default_factory=set)
    configs: list[Path] = field(default_factory=list)


def survey(scripts: Sequence[Path], modules: Mapping[str, Path], root: Path) -> Survey:
    found = Survey()
    own = [(MAIN, script) for script in scripts]
    for name, path in modules.items():
        if is_own(name, path):
            own.append((name, path))
        elif name.partition(".")[0] not in _KNOWN:
            _survey_library(found, name, path)
    for name, path in own:
        text, tree = path.read_bytes(), parse(path)
        _survey_tree(found, tree, path, root)
        if _calls_loader(tree):
            found.jit_callers.setdefault(name.partition(".")[0], path)
        found.uses_torch_compile |= bool(_TORCH_COMPILE.search(text))
        if _TRITON.search(text):
            found.uses_triton = True
            found.own_sources.add(name)
        if _TORCHSCRIPT.search(text):  # it follows calls into any module
            found.own_sources |= {name for name, _ in own}
    return found


def _survey_library(found: Survey, name: str, path: Path) -> None:
    text, package = path.read_bytes(), name.partition(".")[0]
    if b"cpp_extension" in text and _calls_loader(parse(path)):
        found.jit_callers.setdefault(package, path)
    if b"jit" in text and (_TRITON.search(text) or _TORCHSCRIPT.search(text)):
        found.library_sources.add(package)


def _calls_loader(tree: ast.AST) -> bool:
    aliases = {"cpp_extension"}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            from_loader = (getattr(node, "module", None) or "").endswith("utils.cpp_extension")
            if from_loader and any(alias.name in _LOADERS for alias in node.names):
                return True
            aliases |= {alias.asname for alias in node.names if alias.asname and alias.name.endswith("cpp_extension")}
    uses = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute) and node.attr in _LOADERS)
    return any(_last_name(use.value) in aliases for use in uses)


def _survey_tree(found: Survey, tree: ast.AST, path: Path, root: Path) -> None:
    our_loads = {"freeze_ops.load"}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                full = ".".join(filter(None, [getattr(node, "module", None), alias.name]))
                found.imports_deepspeed |= full.partition(".")[0] == "deepspeed" and not getattr(node, "level", 0)
                if full in ("freeze_ops", "freeze_ops.load"):
                    our_loads.add((alias.asname or alias.name) + (".load" if full == "freeze_ops" else ""))
    for node in ast.walk(tree):
        name = node.name if isinstance(node, ast.alias) else _last_name(node)
        for op in OPS_OF_CLASS.get(name, ()):
            found.implied_ops.setdefault(op, f"{path.name} names {name}")
        if name.endswith("Builder"):
            found.builder_classes.add(name)
        is_load = isinstance(node, ast.Call) and _last_name(node.func) and ast.unparse(node.func) in our_loads
        if is_load and isinstance(node, ast.Call) and node.args and isinstance(asked := _literal(node.args[0]), str):
            found.loaded_ops.setdefault(asked, f"{path.name} loads it")
        for op in _ops_of_node(found, node, (path.parent, root)):
            found.implied_ops.setdefault(op, f"a config in {path.name} calls for it")


def _ops_of_node(found: Survey, node: ast.AST, folders: Sequence[Path]) -> list[str]:
    """The ops of a DeepSpeed config that this node spells out, assigns a part of, or names the file of."""
    value = _literal(node)
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript):
        value, target = _literal(node.value), node.targets[0]
        while isinstance(target, ast.Subscript):
            value, target = {_key(target.slice): value}, target.value  # type: ignore[assignment]
    try:
        if isinstance(value, str) and '"optimizer"' in value:
            value = json.loads(value)
        elif isinstance(value, str) and value.endswith(".json") and len(value) < 250:
            for path in (folder / value for folder in folders if (folder / value).is_file()):
                found.configs.append(path)
                return ops_of_file(path) if path.stat().st_size < 1 << 20 else []
    except (ValueError, OSError, SettingsError):  # it was only a guess that this is a config
        return []
    return ops_of_config(value) if isinstance(value, dict) else []


def _literal(node: ast.AST) -> object:
    """A constant or a dict, with None for each part that is computed."""
    if isinstance(node, ast.Dict):
        return {_key(key): _literal(value) for key, value in zip(node.keys, node.values, strict=True)}
    if isinstance(node, ast.Call) and (_last_name(node.func) in ("dict", "init_inference")):
        return {keyword.arg: _literal(keyword.value) for keyword in node.keywords}
    return node.value if isinstance(node, ast.Constant) else None


def _key(node: ast.AST | None) -> object:
    return node.value if isinstance(node, ast.Constant) else None


def _last_name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""
