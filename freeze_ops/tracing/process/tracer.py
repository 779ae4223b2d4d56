"""What the adapters call in a traced process. The build side is imported only once an op is asked for."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...runtime import Call, Session
from ..task import Task
from .observer import Observer, doing_own_work

if TYPE_CHECKING:
    from .builder import Builder


class ProcessTracer:
    """Implements the runtime's `Tracer`."""

    def __init__(self, task: Task, observer: Observer) -> None:
        self._task = task
        self._observer = observer
        self._loaded: dict[tuple[str, str | None], Any] = {}
        self._noted: list[dict[str, Any]] = []

    def load_op(self, full_name: str, accelerator: str | None = None) -> Any:
        if (full_name, accelerator) not in self._loaded:
            with doing_own_work():
                self._loaded[full_name, accelerator] = self._builder.load_op(full_name, accelerator)
            self.note(ops=(full_name,))
        return self._loaded[full_name, accelerator]

    def load_named(self, name: str, build: Callable[[str], Path]) -> Any:
        with doing_own_work():
            session = Session(build(name))
            self.note(ops=(name,))
            return session.load_named(name)

    def load_call(self, call: Call, jit: Callable[[], Any]) -> Any:
        if not call.sources:
            return jit()  # torch's own error
        with doing_own_work():
            return self._builder.load_call(call, jit)

    def note(self, **fields: Any) -> None:
        if fields not in self._noted:
            self._noted.append(fields)
            with doing_own_work():
                self._builder.note(fields)

    @functools.cached_property
    def _builder(self) -> Builder:
        from .builder import Builder

        return Builder(self._task, self._observer)
