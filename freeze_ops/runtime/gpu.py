"""Which GPU an op would run on, learnt without starting CUDA: a process that has cannot use it after fork."""

from __future__ import annotations

import ctypes
import functools
import os
import sys

from ..pack.hardware import CudaArch
from . import system


def visible_gpu() -> CudaArch | None:
    torch = sys.modules.get("torch")
    if torch is not None and (not torch.version.cuda or torch.cuda.device_count() == 0):
        return None
    kinds = _ask_nvml()[0]
    if torch is None:
        hidden = os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1")
        return None if hidden else min(kinds, default=None)
    if len(kinds) == 1 and not torch.cuda.is_initialized():
        return next(iter(kinds))
    # NVML and CUDA number unlike GPUs differently, so only CUDA knows which is the current one.
    return CudaArch(*torch.cuda.get_device_capability())


def driver_version() -> int:
    """The newest CUDA that the driver knows, as 13000 for 13.0, or 0 if it does not say."""
    return _ask_nvml()[1]


@functools.cache
def _ask_nvml() -> tuple[frozenset[CudaArch], int]:
    try:
        nvml = ctypes.CDLL(system.nvml_library(sys.platform))
    except OSError:
        return frozenset(), 0
    if nvml.nvmlInit_v2():
        return frozenset(), 0
    count, version, major, minor = (ctypes.c_int() for _ in range(4))
    device = ctypes.c_void_p()
    kinds = set()
    nvml.nvmlSystemGetCudaDriverVersion(ctypes.byref(version))
    nvml.nvmlDeviceGetCount_v2(ctypes.byref(count))
    for index in range(count.value):
        if nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(device)):
            continue
        if not nvml.nvmlDeviceGetCudaComputeCapability(device, ctypes.byref(major), ctypes.byref(minor)):
            kinds.add(CudaArch(major.value, minor.value))
    nvml.nvmlShutdown()
    return frozenset(kinds), version.value
