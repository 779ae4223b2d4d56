"""What an app's own code shows about the DeepSpeed ops that it will load."""

from __future__ import annotations

import ast
import contextlib
from pathlib import Path

from ...errors import SettingsError
from ..app import App, Module
from ..syntax import constant_of, imported_names, last_name
from .configs import ops_of_config, ops_of_file, ops_of_text

_OPS_OF_CLASS = {
    "DeepSpeedCPUAdam": ("cpu_adam",),
    "ZenFlowCPUAdam": ("cpu_adam",),
    "DeepSpeedCPULion": ("cpu_lion",),
    "DeepSpeedCPUAdagrad": ("cpu_adagrad",),
    "ReflowCPUAdam": ("reflow_cpu_adam", "cpu_adam"),
    "ReflowCPULion": ("reflow_cpu_lion",),
    "FusedAdam": ("fused_adam",),
    "FusedLion": ("fused_lion",),
    "FusedLamb": ("fused_lamb",),
    "FP_Quantize": ("fp_quantizer",),
    "DeepSpeedTransformerLayer": ("transformer",),
    "DS4Sci_EvoformerAttention": ("evoformer_attn",),
    "RandomLayerTokenDrop": ("random_ltd",),
}
# A larger .json file is data, and not a config.
_MAX_CONFIG_BYTES = 1 << 20


class DeepSpeedUse:
    def __init__(self) -> None:
        # Whether the app imports it itself, and not only through a dependency.
        self.is_imported = False
        self.reasons_by_op: dict[str, str] = {}
        # Names that could be those of its builder classes.
        self.builder_names: set[str] = set()


def scan_app(app: App) -> DeepSpeedUse:
    """Look through the app's own modules for DeepSpeed's classes and for configs."""
    use = DeepSpeedUse()
    for module in app.own_modules:
        for full_name, _ in imported_names(module):
            if full_name.partition(".")[0] == "deepspeed":
                use.is_imported = True
        for node in module.nodes:
            _note_name(use, module, node)
            for op in _ops_of_node(node, [module.path.parent, app.root]):
                use.reasons_by_op.setdefault(op, f"a config in {module.path.name} calls for it")
    return use


def _note_name(use: DeepSpeedUse, module: Module, node: ast.AST) -> None:
    name = node.name if isinstance(node, ast.alias) else last_name(node)
    for op in _OPS_OF_CLASS.get(name, ()):
        use.reasons_by_op.setdefault(op, f"{module.path.name} names {name}")
    if name.endswith("Builder"):
        use.builder_names.add(name)


def _ops_of_node(node: ast.AST, folders: list[Path]) -> list[str]:
    """Return the ops of a config that this node spells out, assigns a part of, or names the file of."""
    value = _value_of(node)
    if isinstance(value, dict):
        return ops_of_config(value)
    if not isinstance(value, str):
        return []
    with contextlib.suppress(ValueError, OSError, SettingsError):  # it is only a guess that this is a config
        if value.lstrip().startswith("{") or '"optimizer"' in value:
            return ops_of_text(value)
        if value.endswith(".json"):
            return _ops_of_named_file(value, folders)
    return []


def _ops_of_named_file(name: str, folders: list[Path]) -> list[str]:
    for folder in folders:
        path = folder / name
        if path.is_file():
            if path.stat().st_size < _MAX_CONFIG_BYTES:
                return ops_of_file(path)
            break
    return []


def _value_of(node: ast.AST) -> object:
    """Return a constant or a dict, with None for each part that is computed."""
    if isinstance(node, ast.Dict):
        return dict(zip(map(constant_of, node.keys), map(_value_of, node.values), strict=True))
    if isinstance(node, ast.Call) and last_name(node.func) in ("dict", "init_inference"):
        return {keyword.arg: _value_of(keyword.value) for keyword in node.keywords}
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript):
        # config["a"]["b"] = value says as much as {"a": {"b": value}}.
        value = _value_of(node.value)
        target: ast.expr = node.targets[0]
        while isinstance(target, ast.Subscript):
            value = {constant_of(target.slice): value}
            target = target.value
        return value
    return constant_of(node)
