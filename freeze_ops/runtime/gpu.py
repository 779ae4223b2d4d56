"""Which GPU an op would run on, learnt without starting CUDA: a process that has cannot use it after fork."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from typing import NamedTuple

from ..pack import CudaArch
from .systems import SYSTEM


class _DriverFacts(NamedTuple):
    archs: frozenset[CudaArch] = frozenset()
    cuda_version: int = 0


def visible_gpu() -> CudaArch | None:
    """Return the architecture of the GPU that this process would use, if it has one."""
    torch = sys.modules.get("torch")
    if torch is None:
        if os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1"):
            return None
        return min(_ask_nvml().archs, default=None)
    if not torch.version.cuda or torch.cuda.device_count() == 0:
        return None
    archs = _ask_nvml().archs
    if len(archs) == 1 and not torch.cuda.is_initialized():
        return min(archs)
    # NVML and CUDA number unlike GPUs differently, so only CUDA knows which is the current one.
    return CudaArch(*torch.cuda.get_device_capability())


def driver_version() -> int:
    """Return the newest CUDA that the driver knows, as 13000 for 13.0, or 0 if it does not say."""
    return _ask_nvml().cuda_version


@functools.cache
def _ask_nvml() -> _DriverFacts:
    # Each of NVML's functions returns 0 for success.
    try:
        nvml = ctypes.CDLL(SYSTEM.nvml_library)
    except OSError:
        return _DriverFacts()
    if nvml.nvmlInit_v2() != 0:
        return _DriverFacts()
    version = ctypes.c_int()
    nvml.nvmlSystemGetCudaDriverVersion(ctypes.byref(version))
    count = ctypes.c_int()
    nvml.nvmlDeviceGetCount_v2(ctypes.byref(count))
    archs = set()
    for index in range(count.value):
        device, major, minor = ctypes.c_void_p(), ctypes.c_int(), ctypes.c_int()
        if nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(device)) != 0:
            continue
        if nvml.nvmlDeviceGetCudaComputeCapability(device, ctypes.byref(major), ctypes.byref(minor)) == 0:
            archs.add(CudaArch(major.value, minor.value))
    nvml.nvmlShutdown()
    return _DriverFacts(frozenset(archs), version.value)
