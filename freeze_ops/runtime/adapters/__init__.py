"""The run-time patches, one module a library. Each holds every private name of that library that we use."""

from .. import imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .base import Adapter, Tracer

# The table of adapters: the name of each one's module here, and the imports that start it.
ADAPTERS = {
    "torch": ["torch.utils.cpp_extension"],
    "deepspeed": ["deepspeed"],
    "triton": ["triton", "deepspeed"],  # DeepSpeed keeps a table in Triton's cache, even without Triton
    "inductor": ["torch._dynamo", "torch._inductor"],
}

_started: "dict[str, Adapter]" = {}
_tracer: "Tracer | None" = None


def start_on_import(tracer: "Tracer | None" = None) -> None:
    """Start each adapter when its library is imported: to answer from the pack, or else for the tracer."""
    global _tracer
    _tracer = tracer or _tracer
    for name, modules in ADAPTERS.items():
        starter = _Starter(name, tracer)
        for module in modules:
            imports.before(module, starter.start_once)


def tracer() -> "Tracer | None":
    """Return the tracer, in a process that `freeze-ops trace` is watching."""
    return _tracer


def started() -> "list[Adapter]":
    """Return the adapters that are answering from the pack."""
    return list(_started.values())


def worker_for(script: str, arguments: "list[str]") -> "Callable[[], None] | None":
    """Return what to run for `python SCRIPT ARGUMENTS`, if that is how some library starts its workers."""
    for name in ADAPTERS:
        adapter = find(name)
        assert adapter is not None
        worker = adapter.worker_for(script, arguments)
        if worker is not None:
            return worker
    return None


def find(name: str) -> "Adapter | None":
    """Return a library's adapter, if it has one."""
    if name not in ADAPTERS:
        return None
    adapter: Adapter = imports.by_name(f"{__name__}.{name}").ADAPTER
    return adapter


class _Starter:
    def __init__(self, name: str, tracer: "Tracer | None") -> None:
        self._name = name
        self._tracer = tracer
        self._is_done = False

    def start_once(self) -> None:
        if self._is_done:
            return
        self._is_done = True
        adapter = find(self._name)
        assert adapter is not None
        if self._tracer is not None:
            if self._name not in self._tracer.adapters_off:
                adapter.trace(self._tracer)
        elif self._name not in imports.by_name(__name__.rpartition(".")[0]).current().manifest.adapters_off:
            _started[self._name] = adapter
            adapter.answer_from_pack()
