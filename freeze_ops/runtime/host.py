"""The machine that is running."""

from __future__ import annotations

import functools
import sys
from dataclasses import dataclass

from ..pack.hardware import CudaArch
from ..pack.model import Op
from . import gpu, system
from .imports import by_name


@dataclass(frozen=True)
class Host:
    system: str
    machine: str
    python: str
    cpu_features: frozenset[str] = frozenset()
    accelerator: str = "cpu"
    gpu: CudaArch | None = None
    driver: int = 0
    # A version is "" where that library is not in use, and so cannot disagree.
    torch: str = ""
    deepspeed: str = ""
    triton: str = ""


def host_for(op: Op, accelerator: str | None = None) -> Host:
    """The Host, looked at no more closely than choosing among this op's variants takes."""
    if any(variant.needs_torch for variant in op.variants):
        by_name("torch")
    minds_gpu = any(variant.has_kernels or len(variant.accelerators) == 1 for variant in op.variants)
    found = gpu.visible_gpu() if minds_gpu and accelerator != "cpu" else None
    machine = system.machine()
    return Host(
        system=sys.platform,
        machine=machine,
        python=f"{sys.implementation.cache_tag}{getattr(sys, 'abiflags', '')}",
        cpu_features=_cpu_features(sys.platform, machine),
        accelerator=accelerator or ("cuda" if found else "cpu"),
        gpu=found,
        driver=gpu.driver_version() if found else 0,
        torch=_version("torch", "__version__"),
        deepspeed=_version("deepspeed.git_version_info", "version"),
        triton=_version("triton", "__version__"),
    )


_cpu_features = functools.cache(system.cpu_features)


def _version(module: str, attribute: str) -> str:
    return str(getattr(sys.modules.get(module), attribute, ""))
