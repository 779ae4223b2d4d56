"""Looking at FX graphs, and copying them."""

from __future__ import annotations

import copy
from typing import Any

from ... import imports


def uses_gpu(graph: Any) -> bool:
    return any(getattr(value, "is_cuda", False) for value in _values_in(graph))


def has_symbolic_sizes(graph: Any) -> bool:
    return any(type(value).__name__ == "SymInt" for value in _values_in(graph))


def nodes_in(graph: Any) -> list[Any]:
    """Return the nodes of a graph and of the graphs inside it."""
    nodes: list[Any] = []
    for module in graph.modules():
        if isinstance(module, imports.by_name("torch.fx").GraphModule):
            nodes += module.graph.nodes
    return nodes


def copy_of(graph: Any) -> Any:
    """Return a graph that Inductor's changes to this one leave alone. The two share their tensors."""
    fx = imports.by_name("torch.fx")
    twin = fx.GraphModule(graph, copy.deepcopy(graph.graph))
    for name, child in graph.named_children():
        if isinstance(child, fx.GraphModule):
            setattr(twin, name, copy_of(child))
    for name, value in vars(graph).items():
        vars(twin).setdefault(name, value)
    twin.meta = dict(graph.meta)
    twin.shape_env = getattr(graph, "shape_env", None)
    return twin


def _values_in(graph: Any) -> list[Any]:
    values: list[Any] = []
    for node in graph.graph.nodes:
        value = node.meta.get("example_value", node.meta.get("val"))
        values += value if isinstance(value, list | tuple) else [value]
    return values
