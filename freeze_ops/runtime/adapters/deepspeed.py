"""DeepSpeed 0.15 to 0.20.

Its ``jit_load`` checks for ninja and nvcc before it reaches torch, so patching torch is not enough.
"""

from __future__ import annotations

import functools
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from ...errors import FreezeOpsError
from .. import current, system
from ..imports import by_name

# Given an op's name, DeepSpeed's accelerator and DeepSpeed's own way to load it, returns the module.
Answerer = Callable[[str, str, Callable[[], Any]], Any]


def patch_builders(module: ModuleType) -> None:
    intercept(module, _from_pack)
    _in_every_builder(module.OpBuilder, "is_compatible", _truthful)


def intercept(module: ModuleType, answer: Answerer) -> None:
    def answering(original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def load(self: Any, *args: Any, **kwargs: Any) -> Any:
            jit = functools.partial(original, self, *args, **kwargs)
            if not _is_deepspeeds(self) or vars(self).get(_FALLING_BACK):
                return jit()
            return answer(self.name, _accelerator(), lambda: _marked(self, jit))

        return load

    # Only the base class's load: those of subclasses load other ops first, or wrap the module.
    module.OpBuilder.load = answering(module.OpBuilder.load)
    _in_every_builder(module.OpBuilder, "jit_load", answering)


def patch_report(module: ModuleType) -> None:
    """`installed_ops` is what ds_report shows. It counts only under the accelerator named beside it."""
    accelerator = _accelerator()
    if current().strict or module.accelerator_name != accelerator:
        module.installed_ops.update(dict.fromkeys(module.installed_ops, False))
    module.installed_ops.update({op.name: True for op in current().manifest.ops if _fits(op.name)})
    vars(module)["accelerator_name"] = accelerator
    # These copies exist already when install() is called after `import deepspeed`.
    if report := sys.modules.get("deepspeed.env_report"):
        vars(report)["accelerator_name"] = accelerator
    compatible = (
        vars(sys.modules["deepspeed.ops"]).get("__compatible_ops__") if "deepspeed.ops" in sys.modules else None
    )
    if compatible and current().strict:
        compatible.update({name: _fits(name) for name in compatible})


def patch_numa(module: Any) -> None:
    """0.15.0 counts CPU devices by running numactl, and dies on a machine without it. 0.17.6 assumes one."""
    original = module.get_numa_cores

    @functools.wraps(original)
    def get_numa_cores() -> Any:
        try:
            return original()
        except FileNotFoundError:
            return [list(range(os.cpu_count() or 1))]

    module.get_numa_cores = get_numa_cores


_FALLING_BACK = f"{__name__}.falling_back"


def _marked(builder: Any, jit: Callable[[], Any]) -> Any:
    vars(builder)[_FALLING_BACK] = True
    try:
        return jit()
    finally:
        del vars(builder)[_FALLING_BACK]


def _from_pack(name: str, accelerator: str, jit: Callable[[], Any]) -> Any:
    session = current()

    def own_jit() -> Any:
        # Were it still marked as installed, DeepSpeed would import it rather than compile it.
        if any(op.name == name for op in session.manifest.ops):
            by_name("deepspeed.git_version_info").installed_ops[name] = False
        return jit()

    return session.answer(name, lambda: session.load(session.find(name), accelerator), own_jit)


def _truthful(original: Callable[..., Any]) -> Callable[..., Any]:
    """The original may run gcc or nvcc, and up to 0.19 `import deepspeed` calls it for every op."""

    @functools.wraps(original)
    def is_compatible(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not _is_deepspeeds(self) or vars(self).get(_FALLING_BACK):
            return original(self, *args, **kwargs)
        if _fits(self.name):
            return True
        # deepspeed.initialize loads some ops merely because they are compatible.
        if current().strict or not (_can_compile() or hasattr(original, "is_freeze_ops")):
            return False
        try:
            return original(self, *args, **kwargs)
        except Exception:  # as on a machine with a GPU and no toolkit
            return False

    vars(is_compatible)["is_freeze_ops"] = True
    return is_compatible


def _fits(name: str) -> bool:
    try:
        return current().choose(current().find(name), _accelerator()).variant is not None
    except FreezeOpsError:
        return False


def _can_compile() -> bool:
    return any(shutil.which(name) for name in (os.environ.get("CXX", ""), *system.compiler_names(sys.platform)))


def _accelerator() -> str:
    return str(by_name("deepspeed.accelerator").get_accelerator()._name)


def _is_deepspeeds(builder: object) -> bool:
    """An app's own builder goes on to torch's loader, where its sources and flags identify it."""
    return type(builder).__module__.startswith("deepspeed.")


def _in_every_builder(base: Any, method: str, wrap: Callable[[Any], Any]) -> None:
    """Wrap a method in each class that defines it, those not imported yet included."""

    def patch(cls: type) -> None:
        if method in vars(cls):
            setattr(cls, method, wrap(vars(cls)[method]))

    earlier = vars(base).get("__init_subclass__")

    def on_subclass(cls: type, /, **kwargs: Any) -> None:
        if earlier is not None:
            earlier.__func__(cls, **kwargs)
        patch(cls)

    for cls in set(_family(base)):
        patch(cls)
    base.__init_subclass__ = classmethod(on_subclass)


def _family(cls: Any) -> Iterator[type]:
    yield cls
    for child in cls.__subclasses__():
        yield from _family(child)
