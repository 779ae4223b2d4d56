"""How many compilers this process can really run at once."""

from __future__ import annotations

import math
import os
import re
from pathlib import Path

# A source that includes torch/extension.h peaks a little under this.
BYTES_PER_JOB = 2 * 1024**3


def default_jobs(root: Path = Path("/")) -> int:
    """The cores that we may use, or as many jobs as fit in memory. Container limits count."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    if available := re.search(r"MemAvailable:\s*(\d+)", _read(root / "proc/meminfo")):
        limits.append(int(available[1]) * 1024 // BYTES_PER_JOB)
    for group in _control_groups(root):
        quota = _read(group / "cpu.max").split() or [_read(group / f"cpu.cfs_{n}_us") for n in ("quota", "period")]
        if len(quota) == 2 and all(number.isdigit() for number in quota):
            limits.append(math.ceil(int(quota[0]) / int(quota[1])))
        memory = _read(group / "memory.max") or _read(group / "memory.limit_in_bytes")
        if memory.isdigit():
            limits.append(int(memory) // BYTES_PER_JOB)
    return max(1, min(limits))


def _control_groups(root: Path) -> set[Path]:
    """Our cgroups and their ancestors, of version 1 and 2. A limit on any of them binds."""
    groups = set()
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controller, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        groups |= {root / "sys/fs/cgroup" / controller / part for part in (own, *own.parents)}
    return groups


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
