"""What an op is made of, and for which machines. Plain frozen data."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..config import ArchRequest
from ..pack import ACCELERATORS, Failure, Signature
from ..record import Unit


class Shortcut(NamedTuple):
    """A faster way to compile, which an integration offers only for sources that it knows."""

    # Stands in for <torch/extension.h>.
    header: str
    # Whether the sources can be compiled as one translation unit.
    merge: bool = False
    # The name of the one source that has all the hot code and no bindings, if the op has that and others.
    # Only it is compiled for each CPU level, with this header instead, and ops that have it share the result.
    kernel_source: str = ""
    kernel_header: str = ""


@dataclass(frozen=True)
class Recipe:
    """The sources and flags of an op, for any machine."""

    name: str
    # The folder that owns the sources. Paths under it are compiled as relative ones.
    root: Path
    sources: tuple[str, ...]
    includes: tuple[str, ...] = ()
    cflags: tuple[str, ...] = ()
    cuda_cflags: tuple[str, ...] = ()
    ldflags: tuple[str, ...] = ()
    # Files to write before compiling, as (path under GENERATED, text).
    generated: tuple[tuple[str, str], ...] = ()
    # The files on disk that some of those are copies of.
    copied_from: tuple[str, ...] = ()
    # Sources with no hot code, compiled once for every CPU level.
    baseline_sources: tuple[str, ...] = ()
    # Sources that never use TORCH_EXTENSION_NAME, and so are compiled once for every op that has them.
    nameless_sources: tuple[str, ...] = ()
    # CPU features that its sources use unchecked, by attribute, whatever the flags say.
    cpu_features: tuple[str, ...] = ()
    with_cuda: bool = False
    with_torch: bool = True
    # torch's loader compiles even a .c file as C++.
    c_as_cpp: bool = False
    # Where each source has its own compiler and flags, those. `cflags` then only say which CPUs the op is for.
    units: tuple[Unit, ...] = ()
    shortcut: Shortcut | None = None
    # The version of whatever supplied the sources.
    origin: str = ""


class Target(NamedTuple):
    """The machines that one binary is for. It is stated, never probed from the build machine."""

    accelerators: tuple[str, ...] = ACCELERATORS
    cpu: str = ""
    cuda_archs: tuple[ArchRequest, ...] = ()

    def __str__(self) -> str:
        words = []
        if self.cpu:
            words.append(self.cpu)
        if self.cuda_archs:
            words += ["cuda", *map(str, self.cuda_archs)]
        return " ".join(words) or "any CPU"


class VariantPlan(NamedTuple):
    """One binary to build."""

    recipe: Recipe
    target: Target


@dataclass(frozen=True)
class OpPlan:
    """An op to build. It becomes an `Op` in the manifest, whose fields these are."""

    name: str
    provider: str
    variants: tuple[VariantPlan, ...] = ()
    is_python_module: bool = True
    requires: tuple[str, ...] = ()
    signature: Signature | None = None
    failure: Failure | None = None
    # For a traced op, the folder that its own headers' places are relative to.
    import_root: Path | None = None
    # What the user should hear about it, such as architectures left out.
    notes: tuple[str, ...] = ()

    @property
    def full_name(self) -> str:
        return f"{self.provider}:{self.name}"


class Unbuildable(Exception):
    """An op exists but cannot be built here. The message gives the reason, and the cure if there is one."""
