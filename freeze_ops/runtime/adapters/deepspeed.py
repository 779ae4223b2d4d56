"""DeepSpeed 0.15 to 0.20.

Its ``jit_load`` checks for ninja and nvcc before it reaches torch, so patching torch is not enough.
"""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from ...errors import FreezeOpsError, OpUnavailableError
from ...pack import Op
from .. import callers, current, imports
from ..state import holding
from ..systems import SYSTEM
from .base import Adapter, Tracer

_BUILDERS = "deepspeed.ops.op_builder.builder"
_VERSION_INFO = "deepspeed.git_version_info"
_LAUNCHER = "deepspeed.launcher.launch"
# MPICH's runner starts each rank through this, by its path.
_MPICH_HELPER = "deepspeed.launcher.launcher_helper"
_AUTOTUNE_TABLE = "deepspeed.ops.transformer.inference.triton.matmul_ext"
# Their classes load an op as they are made, and catch what that raises.
_CATCHING_MODULES = (
    "deepspeed.utils.pin_memory",
    "deepspeed.ops.adam.cpu_adam",
    "deepspeed.ops.lion.cpu_lion",
    "deepspeed.ops.adagrad.cpu_adagrad",
)

Method = Callable[..., Any]
# Given an op's name and DeepSpeed's own way to load it, returns the op's module.
Answerer = Callable[[str, Callable[[], Any]], Any]

# The builder that we have left to DeepSpeed's own JIT, whose methods must then behave as DeepSpeed's.
_compiling_builder: ContextVar[object] = ContextVar("compiling_builder", default=None)


class DeepSpeedAdapter(Adapter):
    title = "DeepSpeed"
    private_names = (
        "deepspeed.ops.op_builder.builder:OpBuilder.load",
        "deepspeed.ops.op_builder.builder:OpBuilder.jit_load",
        "deepspeed.ops.op_builder.builder:OpBuilder.is_compatible",
        "deepspeed.git_version_info:installed_ops",
        "deepspeed.utils.numa:get_numa_cores",
    )

    def answer_from_pack(self) -> None:
        callers.LOADS_FOR_OTHERS.add("deepspeed")
        imports.after(_BUILDERS, _patch_builders)
        imports.after(_VERSION_INFO, _patch_report)
        imports.after("deepspeed.utils.numa", patch_numa)
        imports.before(_AUTOTUNE_TABLE, do_without_df)
        for module in _CATCHING_MODULES:
            imports.after(module, _let_misses_through)

    def trace(self, tracer: Tracer) -> None:
        def from_tracer(name: str, jit: Callable[[], Any]) -> Any:
            return tracer.load_op(f"deepspeed:{name}", _accelerator())

        callers.LOADS_FOR_OTHERS.add("deepspeed")
        imports.after(_BUILDERS, functools.partial(_intercept_loads, answer=from_tracer))

    def imported_version(self) -> str:
        return str(getattr(sys.modules.get(_VERSION_INFO), "version", ""))

    def chosen_accelerator(self) -> str | None:
        if _VERSION_INFO in sys.modules:
            return _accelerator()
        return os.environ.get("DS_ACCELERATOR")

    def pack_changed(self) -> None:
        if _VERSION_INFO in sys.modules:
            _patch_report(sys.modules[_VERSION_INFO])

    def launcher_for(self, module: str, arguments: Sequence[str]) -> Callable[[str], None] | None:
        has_world = any(argument.startswith("--world_info=") for argument in arguments)
        if module == _LAUNCHER and has_world:
            return functools.partial(_launch_ranks, _LAUNCHER, arguments)
        if module == _MPICH_HELPER and list(arguments[:1]) == ["--launcher"]:
            return functools.partial(_launch_ranks, _MPICH_HELPER, arguments)
        return None


# Loading.


def _patch_builders(module: Any) -> None:
    _intercept_loads(module, _from_pack)
    _wrap_in_every_builder(module.OpBuilder, "is_compatible", _compatible_if_packed)


def _intercept_loads(module: Any, answer: Answerer) -> None:
    def answering(original: Method) -> Method:
        @functools.wraps(original)
        def load(self: Any, *args: Any, **kwargs: Any) -> Any:
            def jit() -> Any:
                with holding(_compiling_builder, self):
                    return original(self, *args, **kwargs)

            if not _is_deepspeeds(self):
                with holding(callers.loading_for_the_app, True):
                    return original(self, *args, **kwargs)
            if _compiling_builder.get() is self:
                return original(self, *args, **kwargs)
            return answer(self.name, jit)

        return load

    # Only the base class's load: those of subclasses load other ops first, or wrap the module.
    module.OpBuilder.load = answering(module.OpBuilder.load)
    _wrap_in_every_builder(module.OpBuilder, "jit_load", answering)


def _from_pack(name: str, jit: Callable[[], Any]) -> Any:
    session = current()

    def load() -> Any:
        return session.load(_find(name), _accelerator())

    def compile_instead() -> Any:
        # Were it still marked as installed, DeepSpeed would import it rather than compile it.
        if session.holds(f"deepspeed:{name}") or session.holds(f"builtin:{name}"):
            imports.by_name(_VERSION_INFO).installed_ops[name] = False
        return jit()

    return session.answer(name, load, compile_instead)


def _find(name: str) -> Op:
    """Return DeepSpeed's op, or else the built-in one that stands for it. A project's op of that name is another."""
    session = current()
    for provider in ("deepspeed", "builtin"):
        if session.holds(f"{provider}:{name}"):
            return session.find(f"{provider}:{name}")
    return session.find(f"deepspeed:{name}" if session.holds(name) else name)


def _is_deepspeeds(builder: object) -> bool:
    """Return False for a builder of the app's own, which goes on to torch's loader and is matched there."""
    return type(builder).__module__.startswith("deepspeed.")


def _accelerator() -> str:
    return str(imports.by_name("deepspeed.accelerator").get_accelerator()._name)


def _wrap_in_every_builder(base: Any, method: str, wrap: Callable[[Method], Method]) -> None:
    """Wrap a method in each class that defines it, those not imported yet included."""
    earlier_hook = vars(base).get("__init_subclass__")

    def wrap_in(builder_class: type) -> None:
        if method in vars(builder_class):
            setattr(builder_class, method, wrap(vars(builder_class)[method]))

    def on_new_subclass(builder_class: type, /, **kwargs: Any) -> None:
        if earlier_hook is not None:
            earlier_hook.__func__(builder_class, **kwargs)
        wrap_in(builder_class)

    for builder_class in _with_subclasses(base):
        wrap_in(builder_class)
    base.__init_subclass__ = classmethod(on_new_subclass)


def _with_subclasses(base: Any) -> set[type]:
    classes = {base}
    for subclass in base.__subclasses__():
        classes |= _with_subclasses(subclass)
    return classes


def _let_misses_through(module: Any) -> None:
    """Have the classes of a module raise our error for a missing op, and nothing more."""
    for optimizer in list(vars(module).values()):
        if isinstance(optimizer, type) and optimizer.__module__ == module.__name__:
            _let_miss_through(optimizer)


def _let_miss_through(optimizer: Any) -> None:
    original_init = optimizer.__init__
    original_del = getattr(optimizer, "__del__", None)

    @functools.wraps(original_init)
    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        try:
            original_init(self, *args, **kwargs)
            return
        except RuntimeError as error:  # from 0.20 it hides the loader's error in a plain one
            miss = error.__cause__ if isinstance(error.__cause__, OpUnavailableError) else error
        vars(self)["_lacks_its_op"] = True
        raise miss

    def delete(self: Any) -> None:
        # In earlier releases it would add an AttributeError to what the user sees.
        if original_del is not None and "_lacks_its_op" not in vars(self):
            original_del(self)

    optimizer.__init__ = init
    optimizer.__del__ = delete


# Saying which ops there are.


def _compatible_if_packed(original: Method) -> Method:
    """Wrap `is_compatible`, which may run gcc or nvcc. Up to 0.19 `import deepspeed` calls it for every op."""

    @functools.wraps(original)
    def is_compatible(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not _is_deepspeeds(self) or _compiling_builder.get() is self:
            return original(self, *args, **kwargs)
        if _pack_can_load(self.name):
            return True
        # deepspeed.initialize loads some ops merely because they are compatible.
        if current().strict:
            return False
        another_wheel_may_have_it = hasattr(original, "is_freeze_ops")
        if not another_wheel_may_have_it and not SYSTEM.has_compiler():
            return False
        try:
            return original(self, *args, **kwargs)
        except Exception:  # as on a machine with a GPU and no toolkit
            return False

    vars(is_compatible)["is_freeze_ops"] = True
    return is_compatible


def _pack_can_load(name: str) -> bool:
    session = current()
    try:
        return session.choose(_find(name), _accelerator()).variant is not None
    except FreezeOpsError:
        return False


def _patch_report(version_info: Any) -> None:
    """Make `installed_ops`, which ds_report shows, describe the pack."""
    session = current()
    accelerator = _accelerator()
    installed = version_info.installed_ops
    # DeepSpeed's own entries count only under the accelerator that is named beside them.
    if session.strict or version_info.accelerator_name != accelerator:
        installed.update(dict.fromkeys(installed, False))
    for op in session.manifest.ops:
        if _pack_can_load(op.name):
            installed[op.name] = True
    version_info.accelerator_name = accelerator

    # These copies exist already when install() is called after `import deepspeed`.
    if "deepspeed.env_report" in sys.modules:
        vars(sys.modules["deepspeed.env_report"])["accelerator_name"] = accelerator
    if session.strict and "deepspeed.ops" in sys.modules:
        compatible = vars(sys.modules["deepspeed.ops"]).get("__compatible_ops__") or {}
        for name in compatible:
            compatible[name] = _pack_can_load(name)


# Other programs that it runs.


def patch_numa(module: Any) -> None:
    """Count one CPU device where there is no numactl, as 0.17.6 does. 0.15.0 dies there."""
    original = module.get_numa_cores

    @functools.wraps(original)
    def get_numa_cores() -> Any:
        try:
            return original()
        except FileNotFoundError:
            return [list(range(os.cpu_count() or 1))]

    module.get_numa_cores = get_numa_cores


def do_without_df() -> None:
    """Tell 0.15.0 to 0.18.2 that Triton's cache is not on NFS, where there is no `df` for them to ask.

    They ask as one module is imported, so there is no moment at which to patch their own function.
    """
    if shutil.which("df"):
        return
    real_check_output = subprocess.check_output

    @functools.wraps(real_check_output)
    def check_output(*args: Any, **kwargs: Any) -> Any:
        try:
            return real_check_output(*args, **kwargs)
        except FileNotFoundError as error:
            if error.filename == "df" and callers.calling_package() == "deepspeed":
                return ""
            raise

    subprocess.check_output = check_output


def _launch_ranks(module: str, arguments: Sequence[str], script: str) -> None:
    """Run the launcher of one machine's ranks, provided that what it would start is this app."""
    from ..processes import launchers

    sys.argv[1:] = arguments
    launcher = imports.by_name(module)
    options = launcher.parse_args()
    target = options.training_script if module == _LAUNCHER else options.user_script
    if options.no_python:
        is_allowed = os.path.realpath(target) == os.path.realpath(sys.executable)
    else:
        is_allowed = launchers.is_this_app(target, script, as_module=options.module)
    if not is_allowed:
        launchers.refuse(target, script)
    launcher.main()


ADAPTER = DeepSpeedAdapter()
