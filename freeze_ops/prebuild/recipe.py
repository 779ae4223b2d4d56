"""What an op is made of, and for which machines. Plain frozen data."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from ..config import ArchRequest
from ..pack import ACCELERATORS, Failure, Signature


@dataclass(frozen=True)
class Shortcut:
    """A faster way to compile, which a provider offers only for sources that it knows."""

    # Stands in for <torch/extension.h>.
    header: str
    # Whether the sources can be compiled as one translation unit.
    merge: bool = False


@dataclass(frozen=True)
class Recipe:
    name: str
    # The folder that owns the sources. Paths under it are compiled as relative ones.
    root: Path
    sources: tuple[str, ...]
    includes: tuple[str, ...] = ()
    cflags: tuple[str, ...] = ()
    cuda_cflags: tuple[str, ...] = ()
    ldflags: tuple[str, ...] = ()
    # (path under GENERATED, text)
    generated: tuple[tuple[str, str], ...] = ()
    # Sources with no hot code, compiled once for every CPU level.
    baseline_sources: tuple[str, ...] = ()
    with_cuda: bool = False
    with_torch: bool = True
    # torch's loader compiles even a .c file as C++.
    c_as_cpp: bool = False
    shortcut: Shortcut | None = None
    # The version of whatever supplied the sources.
    origin: str = ""


@dataclass(frozen=True)
class Target:
    accelerators: tuple[str, ...] = ACCELERATORS
    cpu: str = ""
    cuda_archs: tuple[ArchRequest, ...] = ()

    def __str__(self) -> str:
        gpus = f"cuda {' '.join(map(str, self.cuda_archs))}" if self.cuda_archs else ""
        return " ".join(filter(None, [self.cpu, gpus])) or "any CPU"


@dataclass(frozen=True)
class OpPlan:
    """An op, and a (Recipe, Target) for each variant that it will have."""

    name: str
    provider: str
    builds: tuple[tuple[Recipe, Target], ...] = ()
    is_python_module: bool = True
    requires: tuple[str, ...] = ()
    signature: Signature | None = None
    failure: Failure | None = None
    # What the user should hear about it, such as architectures left out.
    notes: tuple[str, ...] = ()

    @property
    def full_name(self) -> str:
        return f"{self.provider}:{self.name}"


class Unbuildable(Exception):
    """An op exists but cannot be built here. The message gives the reason, and the cure if there is one."""
