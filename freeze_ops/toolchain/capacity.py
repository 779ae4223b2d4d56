"""How many compilers this process can really run at once."""

from __future__ import annotations

import math
import os
import re
from pathlib import Path

# A source that includes torch/extension.h peaks a little under this.
_BYTES_PER_JOB = 2 * 1024**3


def default_jobs(root: Path = Path("/")) -> int:
    """Return the cores that we may use, or as many jobs as fit in memory. Container limits count."""
    limits = [_usable_cores()]
    available = re.search(r"MemAvailable:\s*(\d+)", _read(root / "proc/meminfo"))
    if available:
        limits.append(int(available[1]) * 1024 // _BYTES_PER_JOB)
    for group in _control_groups(root):
        limits += _limits_of(group)
    return max(1, min(limits))


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _control_groups(root: Path) -> set[Path]:
    """Return our cgroups and their ancestors, of version 1 and 2. A limit on any of them binds."""
    groups = set()
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controller, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            groups.add(root / "sys/fs/cgroup" / controller / group)
    return groups


def _limits_of(group: Path) -> list[int]:
    """Return the jobs that a cgroup's CPU quota allows, and those that its memory does, where it has such limits."""
    limits = []
    quota, _, period = _read(group / "cpu.max").partition(" ")
    quota = quota or _read(group / "cpu.cfs_quota_us")
    period = period or _read(group / "cpu.cfs_period_us")
    if quota.isdigit() and period.isdigit():
        limits.append(math.ceil(int(quota) / int(period)))
    memory = _read(group / "memory.max") or _read(group / "memory.limit_in_bytes")
    if memory.isdigit():
        limits.append(int(memory) // _BYTES_PER_JOB)
    return limits


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
