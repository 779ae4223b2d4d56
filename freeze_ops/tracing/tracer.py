"""Taking over the loaders in a traced process. The build side is imported only once an op is asked for."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..runtime import Call, adapters, imports
from .observer import Observer

if TYPE_CHECKING:
    from .loads import Loader


class ProcessTracer:
    def __init__(self, task: Any, observer: Observer) -> None:
        self._task, self._observer = task, observer

    @functools.cached_property
    def _loader(self) -> Loader:
        from .loads import Loader

        return Loader(self._task["root"], self._task["spool"], self._task["started"], self._observer)

    def load_op(self, full_name: str, accelerator: str | None = None) -> Any:
        return self._loader.for_deepspeed(full_name.partition(":")[2], accelerator or "cpu", list)

    def load_call(self, call: Call, jit: Callable[[], Any]) -> Any:
        return self._loader.for_torch(call, jit)

    def note(self, **fields: Any) -> None:
        self._loader.note(**fields)


def start() -> None:
    imports.stop_other_runtimes()
    observer = Observer()
    observer.start()
    tracer = ProcessTracer(json.loads(os.environ["FREEZE_OPS_TRACE"]), observer)
    adapters.start_on_import(tracer)

    def patch_api(api: Any) -> None:
        original = api.build_on_demand

        def build_on_demand(name: str) -> Any:
            pack = original(name)
            tracer.note(ops=(name,))
            return pack

        api.build_on_demand = build_on_demand

    imports.after("freeze_ops.prebuild.api", patch_api)
