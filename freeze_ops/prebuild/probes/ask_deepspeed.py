"""What each of DeepSpeed's builders would hand to torch's loader, on machines that we describe to it.

DeepSpeed takes its flags from the CPU and the GPU that it finds, so this shows it one Target after
another and catches the call.
"""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import io
import os
import pkgutil
import re
import shlex
import sys
from types import ModuleType, SimpleNamespace
from typing import Any


class _Caught(BaseException):
    """Carries the arguments of torch's `load` out through DeepSpeed's handlers."""


def answer(request: dict[str, Any]) -> dict[str, Any]:
    os.environ["DS_ACCELERATOR"] = "cpu"
    import torch
    from torch.utils import cpp_extension

    def catch(**arguments: Any) -> None:
        raise _Caught(arguments)

    cpp_extension.load = catch
    cpp_extension.verify_ninja_availability = lambda: None
    cpp_extension.CUDA_HOME = request["toolkit"]
    cpu: dict[str, Any] = {}
    _stand_in("cpuinfo", get_cpu_info=lambda: cpu)
    _stand_in("ninja")
    base = _import_builders()
    # The runtime patches these, so a release without one of them is refused now and not on a user's machine.
    for name in ("load", "jit_load", "is_compatible"):
        getattr(base.OpBuilder, name)

    def show(level: str, gpu: str | None) -> None:
        cpu.update(request["cpus"][level])
        getattr(getattr(base, "_cpu_info", None), "cache_clear", lambda: None)()
        _show_gpu(torch, gpu)

    ops: dict[str, Any] = {}
    for accelerator in ("cpu", "cuda"):
        show(next(iter(request["cpus"])), None)
        for name, kind in _builders(accelerator).items():
            op = ops.setdefault(name, {"variable": getattr(kind, "BUILD_VAR", ""), "classes": []})
            op["classes"].append(kind.__name__)
            calls: list[dict[str, Any]] = []
            op[accelerator] = {
                "sources": _sources(kind),
                "requires": _requires(base, kind),
                "calls": calls,
            }
            for gpu in request["gpus"] if accelerator == "cuda" else [None]:
                for level in request["cpus"]:
                    show(level, gpu)
                    call = _ask(kind)
                    by_level = "error" in call or any("=native" in flag for flag in call["cflags"])
                    calls.append({"gpu": gpu, "cpu": level if by_level else "", **call})
                    if not by_level or ("error" in call and kind.__module__.split(".")[-2] != "cpu"):
                        break
    return ops


def _stand_in(name: str, **attributes: Any) -> None:
    sys.modules[name] = ModuleType(name)
    vars(sys.modules[name]).update(attributes)


def _import_builders() -> Any:
    """Import the builders alone: all of DeepSpeed takes seconds, and can fail on a machine with no GPU."""
    spec = importlib.util.find_spec("deepspeed")
    assert spec is not None and spec.origin is not None
    folder = os.path.dirname(spec.origin)
    _stand_in("deepspeed", __path__=[folder], __file__=spec.origin)
    _stand_in("deepspeed.ops", __path__=[os.path.join(folder, "ops")])
    _stand_in("deepspeed.utils", logger=None)
    _stand_in("deepspeed.git_version_info", installed_ops={}, torch_info={}, accelerator_name="")
    sys.modules["op_builder"] = sys.modules["accelerator"] = None  # type: ignore[assignment]
    return importlib.import_module("deepspeed.ops.op_builder.builder")


def _builders(accelerator: str) -> dict[str, Any]:
    """The builder class that this accelerator uses for each op."""
    module = importlib.import_module(f"deepspeed.accelerator.{accelerator}_accelerator")
    active = getattr(module, f"{accelerator.upper()}_Accelerator")()
    importlib.import_module("deepspeed.accelerator").set_accelerator(active)
    class_names: set[str] = set()
    for package in map(importlib.import_module, ("deepspeed.ops.op_builder", "deepspeed.ops.op_builder.cpu")):
        for found in pkgutil.iter_modules(package.__path__):
            if not found.ispkg and found.name != "all_ops":
                members = vars(importlib.import_module(f"{package.__name__}.{found.name}"))
                class_names |= {name for name in members if name.endswith("Builder")}
    kinds = (active.get_op_builder(name) for name in sorted(class_names))
    real = (kind for kind in kinds if getattr(kind, "NAME", "deepspeed_not_implemented") != "deepspeed_not_implemented")
    return {kind().name: kind for kind in real}


def _show_gpu(torch: Any, gpu: str | None) -> None:
    # Up to 0.17 DeepSpeed reads one digit of the major version. It only ever tests for a minimum, of at most 9.
    capability = min((9, 0), tuple(map(int, re.findall(r"\d+", gpu or "0.0"))))
    os.environ["TORCH_CUDA_ARCH_LIST"] = "{}.{}".format(*capability)
    torch.cuda.is_available = torch.cuda.is_initialized = lambda: gpu is not None
    torch.cuda.device_count = lambda: int(gpu is not None)
    torch.cuda.get_device_capability = lambda *_: capability
    torch.cuda.get_device_properties = lambda *_: SimpleNamespace(major=capability[0], minor=capability[1])


def _sources(kind: Any) -> list[str]:
    with contextlib.suppress(Exception):
        builder = kind()
        return sorted(os.path.abspath(builder.deepspeed_src_path(path)) for path in builder.sources())
    return []


def _requires(base: Any, kind: Any) -> list[str]:
    """The other ops that this one's `load` loads."""
    names: list[str] = []
    original = base.OpBuilder.load
    base.OpBuilder.load = lambda self, *_, **__: names.append(self.name)
    try:
        with contextlib.suppress(Exception):
            kind().load()
    finally:
        base.OpBuilder.load = original
    return [name for name in names if name != kind().name]


def _ask(kind: Any) -> dict[str, Any]:
    printed = io.StringIO()
    try:
        with contextlib.redirect_stdout(printed):
            builder = kind()
            builder.has_function = _remembering(builder.has_function)
            builder.jit_load(True)
    except _Caught as caught:
        given = caught.args[0]
        with_cuda = given.get("with_cuda")
        return {
            "sources": given["sources"],
            "includes": given.get("extra_include_paths") or [],
            "with_cuda": any(s.endswith(".cu") for s in given["sources"]) if with_cuda is None else with_cuda,
            **{name: _words(given.get(f"extra_{name}") or []) for name in ("cflags", "cuda_cflags", "ldflags")},
        }
    except Exception as error:
        warnings = re.findall(r"\[WARNING\] \S*\s*(.+)", printed.getvalue())
        return {"error": warnings[0] if warnings and "not being compatible" in str(error) else str(error)}
    raise RuntimeError(f"{kind.__name__}.jit_load did not call torch.utils.cpp_extension.load")


def _words(flags: list[str]) -> list[str]:
    if os.name == "nt":
        return flags
    # DeepSpeed does not quote the folders that it names.
    return [word for flag in flags for word in ([flag] if os.path.exists(flag[2:]) else shlex.split(flag))]


_found_functions: dict[str, bool] = {}


def _remembering(has_function: Any) -> Any:
    """Each call compiles and links a program."""

    def remembered(*args: Any, **kwargs: Any) -> bool:
        question = repr((args, kwargs))
        if question not in _found_functions:
            _found_functions[question] = has_function(*args, **kwargs)
        return _found_functions[question]

    return remembered
