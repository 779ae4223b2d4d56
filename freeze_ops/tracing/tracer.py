"""Taking over the loaders in a traced process. The build side is imported only once an op is asked for."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ..runtime import imports
from ..runtime.adapters import deepspeed, torch, triton
from .observer import Observer

if TYPE_CHECKING:
    from .loads import Loader


def start() -> None:
    task = json.loads(os.environ["FREEZE_OPS_TRACE"])
    imports.stop_other_copies()
    observer = Observer()
    observer.start()

    @functools.cache
    def loader() -> Loader:
        from .loads import Loader

        return Loader(task["root"], task["spool"], task["started"], observer)

    def noting(note: Callable[..., None]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        def wrap(function: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(function)
            def noted(*args: Any, **kwargs: Any) -> Any:
                result = function(*args, **kwargs)
                note(*args)
                return result

            return noted

        return wrap

    def patch_api(api: ModuleType) -> None:
        vars(api)["build_on_demand"] = noting(lambda name: loader().note(ops=(name,)))(api.build_on_demand)

    def patch_inductor(module: ModuleType) -> None:
        note = functools.cache(lambda: loader().note(uses_torch_compile=True))
        vars(module)["compile_fx"] = noting(lambda *_: note())(module.compile_fx)

    note_triton = functools.cache(lambda: loader().note(uses_triton=True))
    imports.after("torch.utils.cpp_extension", lambda m: torch.intercept(m, lambda *a: loader().for_torch(*a)))
    imports.after(
        "deepspeed.ops.op_builder.builder",
        lambda m: deepspeed.intercept(m, lambda *a: loader().for_deepspeed(*a)),
    )
    imports.after("triton.backends.nvidia.driver", lambda m: triton.intercept(m, noting(lambda *_: note_triton())))
    imports.after("torch._inductor.compile_fx", patch_inductor)
    imports.after("freeze_ops.prebuild.api", patch_api)
