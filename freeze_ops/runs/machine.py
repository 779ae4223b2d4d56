"""Naming the kind of machine that a run is on. The record keeps a run's evidence for each kind."""

from __future__ import annotations

import os

from ..integrations import integration_classes
from ..pack import features_of, levels_of
from ..runtime import SYSTEM, visible_gpu
from ..toolchain import this_platform


def machine_kind() -> str:
    """Return this machine's system, CPU level and GPU architecture, as in "linux x86_64, x86-64-v3, no GPU"."""
    platform = this_platform()
    parts = [f"{platform.system} {platform.machine}"]
    levels = [level for level in levels_of(platform.machine) if features_of(level) <= SYSTEM.cpu_features]
    parts += levels[-1:]
    gpu = visible_gpu()
    parts.append("no GPU" if gpu is None else f"cuda {gpu}")
    for integration in integration_classes():
        for name in integration.machine_variables:
            if os.environ.get(name):
                parts.append(f"{name}={os.environ[name]}")
    return ", ".join(parts)
