"""What a manifest says. docs/formats.md describes the fields; their names and defaults are the format."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .hardware import CPU_LEVELS, NATIVE, CudaArch

# The order in which a bare name is looked up.
PROVIDERS = ("project", "deepspeed", "builtin", "triton")
ACCELERATORS = ("cpu", "cuda")
FAILURE_KINDS = ("RuntimeError", "ImportError", "OSError", "FileNotFoundError", "AssertionError")


def check_inside(path: str) -> None:
    """Refuse a path that could lead out of the folder that it is joined to, on any system."""
    if re.search(r"[\\:]", path) or any(part.strip(". ") == "" for part in path.split("/")):
        raise ValueError(f"{path[:200]!r} is not a plain relative path")


def check_name(name: str) -> None:
    """An op's name becomes a C identifier and part of a file name."""
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,199}", name):
        raise ValueError(f"{name[:200]!r} is not an op name")


def fold_name(name: str) -> str:
    return name.strip().lower().replace("-", "_")


@dataclass(frozen=True)
class File:
    """A file in the pack. Freezers rewrite binaries, so the hash holds only until it is bundled."""

    path: str
    sha256: str

    def __post_init__(self) -> None:
        check_inside(self.path)


@dataclass(frozen=True)
class Variant:
    file: File
    accelerators: tuple[str, ...] = ACCELERATORS
    cpu: str = ""
    cpu_features: tuple[str, ...] = ()
    cuda_binary: tuple[str, ...] = ()
    cuda_ptx: tuple[str, ...] = ()
    cuda_version: int = 0
    needs_torch: bool = True
    needs_driver: bool = False
    libraries: tuple[File, ...] = ()
    package_libraries: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.cpu not in ("", NATIVE, *CPU_LEVELS):
            raise ValueError(f"{self.cpu[:40]!r} is not a CPU level")
        if not self.accelerators or not set(self.accelerators) <= set(ACCELERATORS):
            raise ValueError("accelerators must hold cpu, cuda or both")
        for arch in self.cuda_binary + self.cuda_ptx:
            CudaArch.parse(arch)
        for path in self.package_libraries:
            check_inside(path)

    @property
    def has_kernels(self) -> bool:
        return bool(self.cuda_binary or self.cuda_ptx)

    @property
    def files(self) -> tuple[File, ...]:
        return (*self.libraries, self.file)

    @property
    def label(self) -> str:
        parts = [self.cpu] if self.cpu else []
        if self.cpu != NATIVE:
            parts += [f"+{feature}" for feature in self.cpu_features]
        if self.has_kernels:
            archs = [f"sm_{CudaArch.parse(arch).number}" for arch in self.cuda_binary]
            archs += [f"PTX {arch}" for arch in self.cuda_ptx]
            parts.append("cuda " + ", ".join(archs))
        return " ".join(parts) or "any CPU"


@dataclass(frozen=True)
class Input:
    """A source or a folder of a call to torch's loader. One that the app generates has no place."""

    place: str = ""
    digest: str = ""
    # In an include folder, the generated headers, which the digest is of.
    headers: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for header in self.headers:
            check_inside(header)


@dataclass(frozen=True)
class Signature:
    """What tells one call to torch's loader from another of the same name."""

    sources: tuple[Input, ...] = ()
    includes: tuple[Input, ...] = ()
    cflags: tuple[str, ...] = ()
    cuda_cflags: tuple[str, ...] = ()
    ldflags: tuple[str, ...] = ()
    with_cuda: bool = False
    library_folders: tuple[Input, ...] = ()


@dataclass(frozen=True)
class Failure:
    """A load that failed while tracing, and so must fail the same way when frozen."""

    kind: str
    message: str

    def __post_init__(self) -> None:
        if self.kind not in FAILURE_KINDS:
            raise ValueError(f"{self.kind[:40]!r} is not a kind of failure")


@dataclass(frozen=True)
class Op:
    name: str
    provider: str
    variants: tuple[Variant, ...] = ()
    is_python_module: bool = True
    requires: tuple[str, ...] = ()
    signature: Signature | None = None
    failure: Failure | None = None

    def __post_init__(self) -> None:
        check_name(self.name)
        if self.provider not in PROVIDERS:
            raise ValueError(f"{self.provider[:40]!r} is not a provider")

    @property
    def full_name(self) -> str:
        return f"{self.provider}:{self.name}"


@dataclass(frozen=True)
class Answer:
    """What a build tool said when a package asked after it."""

    question: tuple[str, ...]
    status: int = 0
    stdout: str = ""
    stderr: str = ""


@dataclass(frozen=True)
class Habits:
    """What a package does before it calls torch's loader."""

    package: str
    folders: tuple[str, ...] = ()
    answers: tuple[Answer, ...] = ()
    finds_toolkit: bool = False

    def __post_init__(self) -> None:
        if not self.package.isidentifier():
            raise ValueError(f"{self.package[:80]!r} is not a package name")
        for folder in self.folders:
            check_inside(folder)


@dataclass(frozen=True)
class BuiltFor:
    system: str
    machine: str
    python: str
    torch: str = ""
    deepspeed: str = ""
    triton: str = ""


@dataclass(frozen=True)
class Manifest:
    built_for: BuiltFor
    ops: tuple[Op, ...] = ()
    habits: tuple[Habits, ...] = ()

    @property
    def files(self) -> list[File]:
        variants = (variant for op in self.ops for variant in op.variants)
        return list(dict.fromkeys(file for variant in variants for file in variant.files))
