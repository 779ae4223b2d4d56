"""The machines to build for, as the settings state them, and a Recipe's variants for those machines."""

from __future__ import annotations

import os
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from ..config import ArchRequest, Settings, values
from ..errors import BuildError, SettingsError
from ..installed import Package
from ..pack import ACCELERATORS, NATIVE, flags, levels_of
from ..reporter import Reporter
from ..toolchain import CudaToolkit, Platform, find_toolkit
from .recipe import Recipe, Target, Unbuildable, VariantPlan

_TOOLKIT_ADVICE = "Install the CUDA toolkit, or point CUDA_HOME at it"


class Cuda(NamedTuple):
    """How to build for the GPU."""

    toolkit: CudaToolkit
    archs: tuple[ArchRequest, ...]


class BuildMachine(Protocol):
    """What Targets need to know about this machine. Each fact is slow to find, so it is asked for only when needed."""

    @property
    def platform(self) -> Platform: ...

    @property
    def torch(self) -> Package: ...

    @property
    def torch_flags(self) -> dict[str, Any]: ...

    @property
    def host_compiler(self) -> str: ...


class Targets:
    def __init__(self, settings: Settings, reporter: Reporter, machine: BuildMachine) -> None:
        self._settings = settings
        self._reporter = reporter
        self._machine = machine

    def variants_of(self, recipe: Recipe) -> tuple[VariantPlan, ...]:
        """Return a Recipe's variants: one for each CPU level if it asks for the build machine's CPU, else one."""
        archs: tuple[ArchRequest, ...] = ()
        compile_flags = recipe.cflags
        if recipe.with_cuda:
            if self.cuda is None:
                raise Unbuildable(f"it needs CUDA, and {self.why_no_cuda}")
            archs = self.cuda.archs
            compile_flags += recipe.cuda_cflags
        levels = self.cpus if flags.asks_for_native(compile_flags) else ("",)
        return tuple(VariantPlan(recipe, Target(ACCELERATORS, level, archs)) for level in levels)

    @cached_property
    def cpus(self) -> tuple[str, ...]:
        """The CPU levels to build for."""
        levels = levels_of(self._machine.platform.machine)
        # One pyproject.toml can serve several kinds of machine, so another kind's levels are no error.
        stated = tuple(level for level in self._settings.cpu if level in (*levels, NATIVE))
        return stated or levels

    @property
    def includes_cpu(self) -> bool:
        """Whether machines without a GPU are among them."""
        return self._settings.accelerator != ("cuda",)

    @cached_property
    def cuda(self) -> Cuda | None:
        """How to build for the GPU, or None where `why_no_cuda` says why not."""
        if self._settings.accelerator == ("cpu",):
            return None
        torch = self._machine.torch
        if torch.states("cuda"):
            toolkit = find_toolkit(torch.states("cuda"), self._machine.host_compiler)
            if toolkit is not None:
                return Cuda(toolkit, self._archs_known_to(toolkit))
        if "cuda" in self._settings.accelerator:
            raise BuildError(f"accelerator includes cuda, but {self.why_no_cuda}.")
        if torch.states("cuda"):
            self._reporter.warn(
                f"torch {torch.version} can use a GPU, but no CUDA toolkit was found, so ops are built for "
                "the CPU only. On a machine with a GPU the app will lack every CUDA op, such as DeepSpeed's "
                f'fused_adam. {_TOOLKIT_ADVICE}; accelerator = "cpu" silences this.'
            )
        return None

    @property
    def why_no_cuda(self) -> str:
        torch = self._machine.torch
        if not torch.states("cuda"):
            return f"torch {torch.version} is a CPU-only build. Install a CUDA build of torch"
        if self._settings.accelerator == ("cpu",):
            return 'accelerator is "cpu". Add "cuda" to it'
        return f"no CUDA toolkit was found. {_TOOLKIT_ADVICE}"

    def _archs_known_to(self, toolkit: CudaToolkit) -> tuple[ArchRequest, ...]:
        known = []
        unknown = []
        for request in self._settings.cuda_arch or self.torchs_archs():
            if toolkit.knows(request.arch):
                known.append(request)
            else:
                unknown.append(str(request.arch))
        nvcc = "nvcc {}.{}".format(*toolkit.version)
        if not known:
            offered = ", ".join(map(str, sorted(toolkit.archs)))
            raise SettingsError(f"{nvcc} knows none of cuda-arch {', '.join(unknown)}.\nChoose among {offered}.")
        if unknown:
            self._reporter.warn(f"left out cuda-arch {', '.join(unknown)}, which {nvcc} does not know.")
        if self._settings.cuda_arch:
            return tuple(known)
        # By default the newest, and only it, gets PTX, for GPUs that are newer still.
        newest = max(known, key=lambda request: (not request.arch.suffix, request.arch))
        return tuple(ArchRequest(request.arch, ptx=request is newest) for request in known)

    def torchs_archs(self) -> tuple[ArchRequest, ...]:
        listed = os.environ.get("TORCH_CUDA_ARCH_LIST", "").strip()
        if not listed:
            return values.cuda_archs(self._machine.torch_flags["archs"])
        try:
            return values.cuda_archs(listed)
        except ValueError as error:
            raise SettingsError(f"TORCH_CUDA_ARCH_LIST: {error}.") from None
