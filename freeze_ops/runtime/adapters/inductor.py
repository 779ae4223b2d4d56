"""torch.compile's default back end. For the GPU it needs only Triton; for the CPU, a C++ compiler."""

from __future__ import annotations

import functools
import getpass
import os
import shutil
import sys
from typing import Any

from .. import is_frozen, system
from ..imports import by_name
from ..session import log


def prepare() -> None:
    if is_frozen():
        # Its compile workers are started as `sys.executable script.py`, which would run the app again.
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    # It names its folders after the user, some at import, and a container's user may have no name.
    try:
        getpass.getuser()
    except (KeyError, OSError):
        os.environ["LOGNAME"] = system.user_tag()


def patch(module: Any) -> None:
    # A bundle has none of torch's headers, so there a compiler on the user's machine is no help.
    compilers = (os.environ.get("CXX", ""), *system.compiler_names(sys.platform))
    if not is_frozen() and any(map(shutil.which, compilers)):
        return
    config = by_name("torch._inductor.config")
    config.cpp.cxx = ()  # the search for one then fails without starting any
    config.cpp.vec_isa_ok = False  # or it compiles test programs, whatever the device
    no_compiler = by_name("torch._inductor.exc").InvalidCxxCompiler
    original = module.compile_fx

    @functools.wraps(original)
    def compile_fx(graph: Any, *args: Any, **kwargs: Any) -> Any:
        if sys._getframe(1).f_globals is vars(module):  # it calls itself, with the graph half transformed
            return original(graph, *args, **kwargs)
        if _uses_gpu(graph):
            try:
                return original(graph, *args, **kwargs)
            except Exception as error:
                if not _caused_by(error, no_compiler):
                    raise
        _warn()
        return graph.forward

    module.compile_fx = compile_fx


def _uses_gpu(graph: Any) -> bool:
    values = (node.meta.get("example_value", node.meta.get("val")) for node in graph.graph.nodes)
    return any(getattr(value, "is_cuda", False) for value in values)


def _caused_by(error: BaseException | None, kind: type) -> bool:
    while error is not None and not isinstance(error, kind):
        error = getattr(error, "inner_exception", None) or error.__cause__ or error.__context__
    return error is not None


@functools.cache
def _warn() -> None:
    log.warning("freeze-ops: torch.compile needs a C++ compiler for code on the CPU, so that code runs eagerly.")
