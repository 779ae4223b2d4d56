"""DeepSpeed's ops, with the sources and flags that its own builders give."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from functools import cached_property
from typing import Any

from ...config import ArchRequest
from ...pack import ACCELERATORS, CPU_LEVELS, NATIVE, X86_FEATURES, flags
from ..context import Context
from ..installed import find_package
from ..probe import probe
from ..recipe import OpPlan, Recipe, Shortcut, Target, Unbuildable

# The builders read these.
VARIABLES = ("CFLAGS", "LDFLAGS", "CUTLASS_PATH", "CCL_ROOT", "DS_SKIP_CUDA_CHECK", "DS_DEBUG_CUDA_BUILD")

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
# These bind only tensors, numbers and standard containers, whose type casters the headers above keep.
# The optimizers' files also share no macro and no static name. tests/integration/test_shortcuts.py
# compares each with its plain build.
SHORTCUTS = {
    **dict.fromkeys(("cpu_adam", "fused_adam", "cpu_lion", "cpu_adagrad"), Shortcut(_TENSORS_ONLY, merge=True)),
    "deepspeed_shm_comm": Shortcut(_WITHOUT_NN),
}
_CURES = {
    "libaio": "Install libaio-dev (Debian, Ubuntu) or libaio-devel (Fedora)",
    "dskernels": "Install deepspeed-kernels",
    "CUTLASS": "Get NVIDIA's CUTLASS and point CUTLASS_PATH at it",
    "CCL_ROOT": "Install oneCCL",
    "cufile": "Install the toolkit's libcufile-dev",
}


class DeepSpeed:
    name = "deepspeed"

    def __init__(self, context: Context) -> None:
        self._context = context
        self._package = find_package("deepspeed")
        self._asked_afresh = False

    def names(self) -> list[str]:
        return sorted(self._ops)

    def build_variables(self) -> dict[str, list[str]]:
        """The ops that each DS_BUILD_ variable stands for."""
        ops: dict[str, list[str]] = {}
        for name, op in sorted(self._ops.items()):
            ops.setdefault(op["variable"], []).append(name)
        return ops

    def builder_classes(self) -> dict[str, str]:
        return {builder: name for name, op in self._ops.items() for builder in op["classes"]}

    def plan(self, name: str) -> OpPlan:
        try:
            return self._plan(name)
        except Unbuildable:
            # The cached answer may be from before the user installed what was missing.
            if self._asked_afresh or not any(flavour["calls"] for flavour in self._flavours(name).values()):
                raise
            self._asked_afresh = True
            del self._ops
            return self._plan(name)

    def _flavours(self, name: str) -> dict[str, Any]:
        return {kind: self._ops[name][kind] for kind in ACCELERATORS if kind in self._ops[name]}

    def _plan(self, name: str) -> OpPlan:
        context, flavours = self._context, self._flavours(name)
        # Where both accelerators compile the same sources for the CPU, one build serves both. It also
        # spares cpu_adam the CUDA libraries that releases up to 0.19 link it with and it never calls.
        wanted: list[tuple[tuple[str, ...], Any]]
        if len(flavours) == 2 and flavours["cpu"]["sources"] == flavours["cuda"]["sources"]:
            wanted = [(ACCELERATORS, flavours["cpu"])]
        else:
            allowed = {"cpu": context.wants_cpu, "cuda": context.cuda is not None}
            wanted = [((kind,), flavour) for kind, flavour in flavours.items() if allowed[kind]]
        if not wanted and "cuda" in flavours:
            raise Unbuildable(f"DeepSpeed has it only for CUDA, and {context.without_cuda}")
        if not wanted:
            raise Unbuildable('DeepSpeed has it only for the CPU, and accelerator is "cuda". Add "cpu" to it')
        builds: list[tuple[Recipe, Target]] = []
        notes: list[str] = []
        for accelerators, flavour in wanted:
            refused = [call for call in flavour["calls"] if "error" in call]
            if len(refused) == len(flavour["calls"]):
                raise Unbuildable(_with_cure(refused[-1]["error"]))
            notes += dict.fromkeys(f"left out {c['gpu'] or c['cpu']}: {c['error'].rstrip('.')}" for c in refused)
            builds += self._builds(name, accelerators, [call for call in flavour["calls"] if call not in refused])
        requires = dict.fromkeys(other for _, flavour in wanted for other in flavour["requires"])
        return OpPlan(name, self.name, tuple(builds), requires=tuple(requires), notes=tuple(notes))

    def _builds(self, name: str, accelerators: tuple[str, ...], calls: list[Any]) -> list[tuple[Recipe, Target]]:
        """Architectures for which DeepSpeed gives the same flags share a binary."""
        assert self._package is not None
        requests = {str(request.arch): request for request in self._context.cuda.archs} if self._context.cuda else {}
        groups: dict[tuple[Recipe, str], list[ArchRequest]] = {}
        for call in calls:
            recipe = Recipe(
                name=name,
                root=self._package.folder,
                sources=tuple(call["sources"]),
                includes=tuple(call["includes"]),
                cflags=tuple(call["cflags"]),
                cuda_cflags=tuple(flags.without_gpu_flags(call["cuda_cflags"])),
                ldflags=tuple(call["ldflags"]),
                with_cuda=call["with_cuda"] and call["gpu"] is not None,
                c_as_cpp=True,
                origin=self._package.version,
            )
            if not recipe.with_cuda:
                recipe = replace(recipe, cuda_cflags=(), shortcut=SHORTCUTS.get(name))
            groups.setdefault((recipe, call["cpu"]), []).extend([requests[call["gpu"]]] if recipe.with_cuda else [])
        return [(recipe, Target(accelerators, cpu, tuple(archs))) for (recipe, cpu), archs in groups.items()]

    @cached_property
    def _ops(self) -> dict[str, Any]:
        if self._package is None:
            return {}
        self._package.check_supported()
        context = self._context
        request = {
            "cpus": {level: self._as_cpuinfo(level) for level in context.cpus},
            "gpus": [str(request.arch) for request in context.cuda.archs] if context.cuda else [],
            "toolkit": str(context.cuda.toolkit.home) if context.cuda else None,
        }
        variables = [os.environ.get(name) for name in VARIABLES]
        toolkit = context.cuda.toolkit.identity if context.cuda else None
        depends_on = [
            self._package.folder,
            self._package.version_text,
            context.torch.version_text,
            variables,
            toolkit,
        ]
        ops: dict[str, Any] = probe(context.cache, "deepspeed", request, depends_on, fresh=self._asked_afresh)
        return ops

    def _as_cpuinfo(self, level: str) -> dict[str, Any]:
        context = self._context
        if level == NATIVE:
            features = context.platform.features_enabled(context.compiler.command, context.platform.cpu_flags(level))
        else:
            features = CPU_LEVELS[level].features
        arch = "X86_64" if context.platform.machine == "x86_64" else "ARM_8"
        return {
            "arch": arch,
            "flags": [re.sub(r"[.-]", "_", name) for name in X86_FEATURES if name in features],
        }


def _with_cure(reason: str) -> str:
    cures = [cure for word, cure in _CURES.items() if word.lower() in reason.lower()]
    cures = [] if "install" in reason.lower() else cures  # DeepSpeed has said how
    return ". ".join([reason.strip().rstrip("."), *cures[:1]])
