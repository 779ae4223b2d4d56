"""torch.compile's default back end. Code for the GPU needs no C++ compiler, and code for the CPU does."""

from __future__ import annotations

import functools
import getpass
import os
from contextvars import ContextVar
from typing import Any

from .. import imports, is_frozen
from ..session import log
from ..state import holding
from ..systems import SYSTEM
from .base import Adapter, Tracer

_COMPILE_FX = "torch._inductor.compile_fx"

# compile_fx calls itself, with the graph half transformed. Only the outer call may fall back to eager code.
_is_compiling = ContextVar("is_compiling", default=False)


class InductorAdapter(Adapter):
    def answer_from_pack(self) -> None:
        _prepare_environment()
        imports.after(_COMPILE_FX, _run_cpu_graphs_eagerly)

    def trace(self, tracer: Tracer) -> None:
        def note_each_compile(module: Any) -> None:
            original = module.compile_fx

            @functools.wraps(original)
            def compile_fx(*args: Any, **kwargs: Any) -> Any:
                compiled = original(*args, **kwargs)
                tracer.note(uses_torch_compile=True)
                return compiled

            module.compile_fx = compile_fx

        imports.after(_COMPILE_FX, note_each_compile)


def _prepare_environment() -> None:
    if is_frozen():
        # Its compile workers are started as `sys.executable script.py`, which would run the app again.
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    # It names its folders after the user, some at import, and a container's user may have no name.
    try:
        getpass.getuser()
    except (KeyError, OSError):
        os.environ["LOGNAME"] = SYSTEM.user_tag()


def _run_cpu_graphs_eagerly(module: Any) -> None:
    # A bundle has none of torch's headers, so there a compiler on the user's machine is no help.
    if not is_frozen() and SYSTEM.has_compiler():
        return
    config = imports.by_name("torch._inductor.config")
    config.cpp.cxx = ()  # the search for one then fails without starting any
    config.cpp.vec_isa_ok = False  # or it compiles test programs, whatever the device
    no_compiler_error = imports.by_name("torch._inductor.exc").InvalidCxxCompiler
    original = module.compile_fx

    @functools.wraps(original)
    def compile_fx(graph: Any, *args: Any, **kwargs: Any) -> Any:
        if _is_compiling.get():
            return original(graph, *args, **kwargs)
        if _uses_gpu(graph):
            try:
                with holding(_is_compiling, True):
                    return original(graph, *args, **kwargs)
            except Exception as error:
                if not _is_caused_by(error, no_compiler_error):
                    raise
        _warn_once()
        return graph.forward

    module.compile_fx = compile_fx


def _uses_gpu(graph: Any) -> bool:
    for node in graph.graph.nodes:
        value = node.meta.get("example_value", node.meta.get("val"))
        if getattr(value, "is_cuda", False):
            return True
    return False


def _is_caused_by(error: BaseException | None, kind: type) -> bool:
    while error is not None:
        if isinstance(error, kind):
            return True
        error = getattr(error, "inner_exception", None) or error.__cause__ or error.__context__
    return False


@functools.cache
def _warn_once() -> None:
    log.warning("freeze-ops: torch.compile needs a C++ compiler for code on the CPU, so that code runs eagerly.")


ADAPTER = InductorAdapter()
