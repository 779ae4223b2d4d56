"""In a trace, generating each graph's C++ for the other CPU levels too. None of that is compiled or run."""

from __future__ import annotations

import copy
import functools
from collections.abc import Sequence
from typing import Any

from ... import imports
from ...state import holding
from ..base import Tracer
from . import caches, machine
from .cpp_kernels import kernels_generated
from .graphs import copy_of
from .names import archive_folder


def generate_too(vector_sets: Sequence[str], tracer: Tracer) -> None:
    others = sorted(set(vector_sets) - {machine.vector_set()})
    imports.after("torch._inductor.compile_fx", functools.partial(_repeat_each_compile, others, tracer))
    imports.after("torch._inductor.output_code", _leave_others_unfinished)


def _repeat_each_compile(others: Sequence[str], tracer: Tracer, module: Any) -> None:
    original = module._compile_fx_inner

    @functools.wraps(original)
    def compile_fx_inner(graph: Any, *args: Any, **kwargs: Any) -> Any:
        untouched = copy_of(graph)
        cudagraphs = copy.copy(kwargs.get("cudagraphs"))  # a box, which a compile may change
        kernels: list[str] = []
        with holding(kernels_generated, kernels):
            compiled = original(graph, *args, **kwargs)
        if not kernels:
            return compiled
        key = getattr(compiled, "_fx_graph_cache_key", None) or ""
        for name in others:
            try:
                with holding(machine.other_vector_set, name), holding(caches.key_of_original, key):
                    original(copy_of(untouched), *args, **{**kwargs, "cudagraphs": copy.copy(cudagraphs)})
            except Exception as error:  # the app itself has what it needs
                reason = str(error).strip().partition("\n")[0]
                tracer.keep(f"{archive_folder()}cpp/{name}/tried", b"")
                tracer.warn(
                    f"torch cannot generate a graph's kernels for {name} CPUs, so it will run eagerly there, and no "
                    f"trace can change that: {reason}"
                )
        return compiled

    module._compile_fx_inner = compile_fx_inner


def _leave_others_unfinished(module: Any) -> None:
    """The last step of a compile tells AOTAutograd and CUDA graphs about the result, and must happen once."""
    original = module.CompiledFxGraph.post_compile

    @functools.wraps(original)
    def post_compile(*args: Any, **kwargs: Any) -> None:
        if not machine.other_vector_set.get():
            original(*args, **kwargs)

    module.CompiledFxGraph.post_compile = post_compile
