"""From the calls that DeepSpeed's builders would make to Recipes and Targets."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from ...config import ArchRequest
from ...installed import Package
from ...pack import ACCELERATORS, NATIVE, digests, flags
from ...prebuild import Context, OpPlan, Recipe, Shortcut, Target, Unbuildable, VariantPlan
from .builders import Builders
from .portability import check_platform

_TENSORS_ONLY = """#pragma once
#include <torch/csrc/utils/pybind.h>
#include <iostream>
namespace torch {
using at::Tensor;
constexpr auto kFloat32 = at::kFloat;
constexpr auto kBFloat16 = at::kBFloat16;
}
"""
_WITHOUT_NN = """#pragma once
#include <torch/types.h>
#include <torch/library.h>
#include <torch/csrc/utils/pybind.h>
#include <iostream>
"""
# The optimizers' kernels need no bindings. From 0.19 Adam's let go of the GIL, with pybind11's guard.
_NO_BINDINGS = """#include <Python.h>
#include <ATen/core/Tensor.h>
#include <iostream>
namespace pybind11 {
namespace {
struct gil_scoped_release {
  PyThreadState* state = PyEval_SaveThread();
  ~gil_scoped_release() { PyEval_RestoreThread(state); }
};
}
}
namespace torch {
using at::Tensor;
constexpr auto kFloat32 = at::kFloat;
constexpr auto kBFloat16 = at::kBFloat16;
}
"""
# These bind only tensors, numbers and standard containers, whose type casters the headers above keep.
# The optimizers' files also share no macro and no static name. tests/integration/test_shortcuts.py
# compares each with its plain build.
SHORTCUTS = {
    "cpu_adam": Shortcut(_TENSORS_ONLY, True, "cpu_adam_impl.cpp", _NO_BINDINGS),
    "fused_adam": Shortcut(_TENSORS_ONLY, True, "cpu_adam_impl.cpp", _NO_BINDINGS),
    "cpu_lion": Shortcut(_TENSORS_ONLY, True, "cpu_lion_impl.cpp", _NO_BINDINGS),
    "cpu_adagrad": Shortcut(_TENSORS_ONLY, merge=True),
    "deepspeed_shm_comm": Shortcut(_WITHOUT_NN),
}
# Where one of these is not compatible, DeepSpeed does without it.
OPTIONAL_OPS = ("deepspeed_shm_comm",)
# By a word in DeepSpeed's reason for refusing an op.
_CURES = {
    "libaio": "Install libaio-dev (Debian, Ubuntu) or libaio-devel (Fedora)",
    "dskernels": "Install deepspeed-kernels",
    "cutlass": "Run `pip install nvidia-cutlass`",
    "ccl_root": "Install oneCCL",
    "cufile": "Install the toolkit's libcufile-dev",
}


def plan_builder(context: Context, builders: Builders, name: str) -> OpPlan:
    """Return one of DeepSpeed's ops, with a variant for each Target that its builders accept."""
    assert builders.package is not None
    variants: list[VariantPlan] = []
    notes = []
    requires: list[str] = []
    for accelerators, builder in _builders_to_use(context, builders.by_accelerator(name)).items():
        accepted = []
        for call in builder["calls"]:
            if "error" in call:
                notes.append(f"left out {call['gpu'] or call['cpu']}: {call['error'].rstrip('.')}")
            else:
                accepted.append(call)
        if not accepted:
            raise Unbuildable(_with_cure(builder["calls"][-1]["error"]))
        variants += _variants_of_calls(context, builders.package, name, accelerators, accepted)
        requires += builder["requires"]
    return OpPlan(
        name,
        "deepspeed",
        tuple(variants),
        requires=tuple(dict.fromkeys(requires)),
        notes=tuple(dict.fromkeys(notes)),
    )


def _builders_to_use(context: Context, builders: dict[str, Any]) -> dict[tuple[str, ...], Any]:
    """Return the builders whose binaries are wanted, by the accelerators that those will serve."""
    # Where both accelerators compile the same sources for the CPU, one build serves both. It also
    # spares cpu_adam the CUDA libraries that releases up to 0.19 link it with and it never calls.
    if len(builders) == 2 and builders["cpu"]["sources"] == builders["cuda"]["sources"]:
        return {ACCELERATORS: builders["cpu"]}
    wanted: dict[tuple[str, ...], Any] = {}
    if "cpu" in builders and context.targets.includes_cpu:
        wanted["cpu",] = builders["cpu"]
    if "cuda" in builders and context.targets.cuda is not None:
        wanted["cuda",] = builders["cuda"]
    if wanted:
        return wanted
    if "cuda" in builders:
        raise Unbuildable(f"DeepSpeed has it only for CUDA, and {context.targets.why_no_cuda}")
    raise Unbuildable('DeepSpeed has it only for the CPU, and accelerator is "cuda". Add "cpu" to it')


def _variants_of_calls(
    context: Context, package: Package, name: str, accelerators: tuple[str, ...], calls: list[Any]
) -> list[VariantPlan]:
    """Return a variant for each call, except that GPUs for which DeepSpeed gives the same flags share one."""
    requests = {}
    if context.targets.cuda is not None:
        requests = {str(request.arch): request for request in context.targets.cuda.archs}
    archs_by_build: dict[tuple[Recipe, str], list[ArchRequest]] = {}
    for call in calls:
        recipe = _recipe_of_call(package, name, call)
        check_platform(context, recipe)
        # A build for this CPU alone is loaded as DeepSpeed's own would be.
        if name in OPTIONAL_OPS and context.platform.machine == "x86_64" and context.targets.cpus != (NATIVE,):
            recipe = replace(recipe, cpu_features=_unchecked_features(recipe))
        archs = archs_by_build.setdefault((recipe, call["cpu"]), [])
        if recipe.with_cuda:
            archs.append(requests[call["gpu"]])
    variants = []
    for (recipe, level), archs in archs_by_build.items():
        variants.append(VariantPlan(recipe, Target(accelerators, level, tuple(archs))))
    return variants


def _recipe_of_call(package: Package, name: str, call: Any) -> Recipe:
    with_cuda = call["with_cuda"] and call["gpu"] is not None
    return Recipe(
        name=name,
        root=package.folder,
        sources=tuple(call["sources"]),
        includes=tuple(call["includes"]),
        cflags=tuple(call["cflags"]),
        cuda_cflags=tuple(flags.without_gpu_flags(call["cuda_cflags"])) if with_cuda else (),
        ldflags=tuple(call["ldflags"]),
        with_cuda=with_cuda,
        c_as_cpp=True,
        shortcut=None if with_cuda else SHORTCUTS.get(name),
        origin=package.version,
    )


def _unchecked_features(recipe: Recipe) -> tuple[str, ...]:
    """Up to 0.18.9 deepspeed_shm_comm's kernels are AVX-512 by attribute, and nothing asks the CPU first."""
    text = ""
    for folder in {Path(source).parent for source in recipe.sources}:
        text += "".join(map(digests.read_source, [*folder.glob("shm*"), *folder.glob("x86_64/*")]))
    if 'target("avx512bw")' in text and "__builtin_cpu_supports" not in text:
        return ("avx512bw", "avx512f")
    return ()


def _with_cure(reason: str) -> str:
    reason = reason.strip().rstrip(".")
    if "install" in reason.lower() and "cutlass" not in reason.lower():  # DeepSpeed has said how
        return reason
    for word, cure in _CURES.items():
        if word in reason.lower():
            return f"{reason}. {cure}"
    return reason
