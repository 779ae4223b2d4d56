"""What a manifest says. docs/reference/formats.md describes the fields; their names and defaults are the format."""

from __future__ import annotations

import builtins
from dataclasses import dataclass, field

from .hardware import CPU_LEVELS, NATIVE, CudaArch, features_of
from .names import check_inside, check_name

ACCELERATORS = ("cpu", "cuda")
FAILURE_KINDS = ("RuntimeError", "ImportError", "OSError", "FileNotFoundError", "AssertionError")


@dataclass(frozen=True)
class File:
    """A file in the pack. Freezers rewrite binaries, so the hash holds only until it is bundled."""

    path: str
    sha256: str

    def __post_init__(self) -> None:
        check_inside(self.path)


@dataclass(frozen=True)
class Variant:
    """One binary of an op, and what a machine must have to run it."""

    file: File
    accelerators: tuple[str, ...] = ACCELERATORS
    cpu: str = ""
    # Beyond those of the level in `cpu`.
    cpu_features: tuple[str, ...] = ()
    cuda_binary: tuple[str, ...] = ()
    cuda_ptx: tuple[str, ...] = ()
    # The toolkit's, as 13000 for 13.0.
    cuda_version: int = 0
    needs_torch: bool = True
    needs_driver: bool = False
    # Shared libraries to load first: those in the pack, and those in installed packages.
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
        """Whether it holds code for a GPU."""
        return bool(self.cuda_binary or self.cuda_ptx)

    @property
    def files(self) -> tuple[File, ...]:
        """Its files in the pack, in the order in which they load."""
        return (*self.libraries, self.file)

    @property
    def needed_cpu_features(self) -> frozenset[str]:
        """Every CPU feature that its code may use."""
        return features_of(self.cpu) | frozenset(self.cpu_features)

    def binaries_for(self, gpu: CudaArch) -> list[CudaArch]:
        """Return the architectures of its machine code that run on a GPU, oldest first."""
        archs = sorted(map(CudaArch.parse, self.cuda_binary))
        return [arch for arch in archs if arch.binary_runs_on(gpu)]

    def ptx_for(self, gpu: CudaArch) -> list[CudaArch]:
        """Return the architectures of its PTX that the driver can compile for a GPU, oldest first."""
        archs = sorted(map(CudaArch.parse, self.cuda_ptx))
        return [arch for arch in archs if arch.ptx_runs_on(gpu)]

    @property
    def label(self) -> str:
        """Where it runs, in a few words, such as "x86-64-v3 cuda sm_80"."""
        parts = []
        if self.cpu:
            parts.append(self.cpu)
        if self.cpu != NATIVE:
            for feature in self.cpu_features:
                parts.append(f"+{feature}")
        archs = []
        for arch in self.cuda_binary:
            archs.append(f"sm_{CudaArch.parse(arch).number}")
        for arch in self.cuda_ptx:
            archs.append(f"PTX {arch}")
        if archs:
            parts.append("cuda " + ", ".join(archs))
        return " ".join(parts) or "any CPU"


@dataclass(frozen=True)
class Input:
    """A source or a folder of a call to torch's loader."""

    # Its path relative to the bundle's root. One that the app generates has none.
    place: str = ""
    digest: str = ""
    # In an include folder, the generated headers, which the digest is of.
    headers: tuple[str, ...] = ()
    # In an include folder, some of the headers that the compiler took from it.
    supplies: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for header in self.headers:
            check_inside(header)


@dataclass(frozen=True)
class Signature:
    """What tells one call to torch's loader from another of the same name."""

    sources: tuple[Input, ...] = ()
    # Those that supplied headers.
    includes: tuple[Input, ...] = ()
    cflags: tuple[str, ...] = ()
    cuda_cflags: tuple[str, ...] = ()
    ldflags: tuple[str, ...] = ()
    with_cuda: bool = False
    library_folders: tuple[Input, ...] = ()
    # The places of include folders that supplied none. A call may have them or not.
    idle_includes: tuple[str, ...] = ()
    # Files that the app writes and the compiler read. Each must be at its place, with this digest.
    texts: tuple[Input, ...] = ()
    # The op's other headers. One need not be there, but if it is it must have this digest.
    headers: tuple[Input, ...] = ()
    # For an op that a package builds with its own commands, and not with that loader, a digest of all that they do.
    build: str = ""

    @property
    def flags(self) -> tuple[tuple[str, ...], ...]:
        return self.cflags, self.cuda_cflags, self.ldflags


@dataclass(frozen=True)
class Failure:
    """A load that failed while tracing, and so must fail the same way when frozen."""

    kind: str
    message: str

    def __post_init__(self) -> None:
        if self.kind not in FAILURE_KINDS:
            raise ValueError(f"{self.kind[:40]!r} is not a kind of failure")

    def as_exception(self) -> Exception:
        """Return the exception for the loader to raise."""
        exception: Exception = getattr(builtins, self.kind)(self.message)
        return exception


@dataclass(frozen=True)
class Op:
    """An op in a pack. One with a signature was traced, and answers that call alone."""

    name: str
    # The integration that built it.
    provider: str
    variants: tuple[Variant, ...] = ()
    is_python_module: bool = True
    # Ops to load first, because this one calls into them.
    requires: tuple[str, ...] = ()
    signature: Signature | None = None
    failure: Failure | None = None

    def __post_init__(self) -> None:
        check_name(self.name)
        if not self.provider.isidentifier():
            raise ValueError(f"{self.provider[:40]!r} is not a provider")

    @property
    def full_name(self) -> str:
        return f"{self.provider}:{self.name}"

    @property
    def answers_torchs_loader(self) -> bool:
        return self.signature is not None and not self.signature.build

    @property
    def is_kernel(self) -> bool:
        """Whether it is one of the many that a library generated, whose names mean nothing to a reader."""
        return self.provider != "project" and self.name.startswith("kernel_")


@dataclass(frozen=True)
class Answer:
    """What a build tool said when a package asked after it."""

    question: tuple[str, ...]
    status: int = 0
    stdout: str = ""
    stderr: str = ""
    # For a compile probe, the digests of the sources that it named and of its standard input.
    sources: str = ""
    stdin: str = ""


@dataclass(frozen=True)
class CommandFile:
    """A file that a build's command reads or makes."""

    # Its path is `name`, taken from the path that one of the command's words has, or from any folder that it searches.
    word: int
    name: str = "."
    # A generated input has the digest of its code or, if it is a script, its words. A source on disk has its place.
    digest: str = ""
    words: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    place: str = ""
    # An output is the binary of the op whose signature has this `build`, or else has this text.
    build: str = ""
    text: str = ""


@dataclass(frozen=True)
class Command:
    """A command by which a package compiles or links. runtime/replay/wording.py says how its words are spelled."""

    words: tuple[str, ...]
    # The places of the packages' folders in which it searches for headers and libraries.
    folders: tuple[str, ...] = ()
    inputs: tuple[CommandFile, ...] = ()
    outputs: tuple[CommandFile, ...] = ()
    # The digest of the code that it reads from its standard input.
    stdin: str = ""
    status: int = 0


@dataclass(frozen=True)
class Replay:
    """What a traced package asked of folders and tools, on its way to torch's loader or in a build of its own."""

    package: str
    # Where it writes, relative to the bundle's root or starting with ~/.
    folders: tuple[str, ...] = ()
    answers: tuple[Answer, ...] = ()
    # Whether it found CUDA_HOME set.
    finds_toolkit: bool = False
    # The names of the files that it wrote in those folders, other than sources.
    files: tuple[str, ...] = ()
    # Of its own builds: the commands, the files and folders that they go to, and the modules that they make.
    commands: tuple[Command, ...] = ()
    build_places: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.package.isidentifier():
            raise ValueError(f"{self.package[:80]!r} is not a package name")
        for folder in (*self.folders, *self.build_places):
            check_inside(folder)


@dataclass(frozen=True)
class BuiltFor:
    """The software that a pack's binaries are tied to. In the file, each library is a key beside these."""

    system: str
    machine: str
    python: str
    # (name, version)
    libraries: tuple[tuple[str, str], ...] = ()

    def version_of(self, library: str) -> str:
        """Return a library's version, or "" if the pack is not tied to it."""
        return dict(self.libraries).get(library, "")

    def to_json(self) -> dict[str, str]:
        return {"system": self.system, "machine": self.machine, "python": self.python, **dict(self.libraries)}

    @classmethod
    def from_json(cls, values: dict[str, str]) -> BuiltFor:
        platform = []
        for key in ("system", "machine", "python"):
            if key not in values:
                raise ValueError(f"built_for.{key} is missing")
            platform.append(values.pop(key))
        system, machine, python = platform
        return cls(system, machine, python, tuple(values.items()))


@dataclass(frozen=True)
class Manifest:
    """Everything that the run side knows about a pack."""

    built_for: BuiltFor
    ops: tuple[Op, ...] = ()
    replays: tuple[Replay, ...] = field(default=(), metadata={"key": "habits"})
    # The caches that libraries filled while the app was traced.
    archive: File | None = None
    # Whether code that torch.compile has no kernels for may run without.
    eager_fallback: bool = True
    # The adapters that could not patch the release of their library that this was built for.
    adapters_off: tuple[str, ...] = ()

    @property
    def variants(self) -> list[Variant]:
        """The variants of every op."""
        variants: list[Variant] = []
        for op in self.ops:
            variants += op.variants
        return variants

    @property
    def files(self) -> list[File]:
        """The pack's binaries, each once, and its archive."""
        files: list[File] = []
        for variant in self.variants:
            files += variant.files
        if self.archive is not None:
            files.append(self.archive)
        return list(dict.fromkeys(files))
