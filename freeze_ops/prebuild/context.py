"""What one build knows about this machine and about its Targets. Each fact is found when first needed."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .. import installed as env
from ..cache import Cache
from ..config import Settings, values
from ..errors import BuildError, SettingsError
from ..pack import NATIVE, levels_of
from ..reporter import Reporter
from ..toolchain import Compiler, CudaToolkit, find_compiler, find_toolkit, this_platform
from . import installed
from .probe import probe

# Where an op's own values go in torch's flags.
MARKERS = {name: f"FREEZE_OPS_{name.upper()}" for name in ("name", "flags", "includes", "toolkit")}
TOOLKIT_ADVICE = "Install the CUDA toolkit, or point CUDA_HOME at it"


@dataclass(frozen=True)
class Cuda:
    toolkit: CudaToolkit
    archs: tuple[values.ArchRequest, ...]


class Context:
    def __init__(self, settings: Settings, reporter: Reporter) -> None:
        self.settings = settings
        self.reporter = reporter
        self.cache = Cache()
        self.built_for = installed.built_for()
        self.platform = this_platform()

    def check(self) -> None:
        """Refuse a Target that cannot be built for, before anything is compiled."""
        _ = self.cpus, self.torch
        if "cuda" in self.settings.accelerator:
            _ = self.cuda

    @cached_property
    def torch(self) -> env.Package:
        return env.require_torch()

    @cached_property
    def compiler(self) -> Compiler:
        compiler = find_compiler(self.platform, self.settings.compiler_launcher)
        if not (env.python_include() / "Python.h").is_file():
            raise BuildError(
                f"Python's headers are not in {env.python_include()}.\n"
                "Install them: python3-dev on Debian and Ubuntu, python3-devel on Fedora."
            )
        return compiler

    @property
    def host_compiler(self) -> str:
        """The one that nvcc drives. torch takes it from CC."""
        chosen = os.environ.get("CC", "").split()
        return chosen[-1] if chosen else self.compiler.command[0]

    @cached_property
    def torch_flags(self) -> dict[str, Any]:
        variables = [os.environ.get(name) for name in ("CUDNN_HOME", "CUDNN_PATH", "CUDA_INC_PATH")]
        depends_on = [self.torch.folder, self.torch.version_text, env.python_include(), variables]
        flags: dict[str, Any] = probe(self.cache, "torch", MARKERS, depends_on)
        return flags

    @cached_property
    def cpus(self) -> tuple[str, ...]:
        levels = levels_of(self.platform.machine)
        # One pyproject.toml can serve several kinds of machine, so another kind's levels are no error.
        return tuple(level for level in self.settings.cpu if level in (*levels, NATIVE)) or levels

    @property
    def wants_cpu(self) -> bool:
        return self.settings.accelerator != ("cuda",)

    @cached_property
    def cuda(self) -> Cuda | None:
        """How to build for the GPU, or None where `without_cuda` says why not."""
        asked = "cuda" in self.settings.accelerator
        torch_cuda = self.torch.states("cuda")
        if self.settings.accelerator and not asked:
            return None
        toolkit = find_toolkit(torch_cuda, self.host_compiler) if torch_cuda else None
        if toolkit is not None:
            return Cuda(toolkit, self._archs(toolkit))
        if asked:
            raise BuildError(f"accelerator includes cuda, but {self.without_cuda}.")
        if torch_cuda:
            self.reporter.warn(
                f"torch {self.torch.version} can use a GPU, but no CUDA toolkit was found, so ops are built for "
                "the CPU only. On a machine with a GPU the app will lack every CUDA op, such as DeepSpeed's "
                f'fused_adam. {TOOLKIT_ADVICE}; accelerator = "cpu" silences this.'
            )
        return None

    @property
    def without_cuda(self) -> str:
        if not self.torch.states("cuda"):
            return f"torch {self.torch.version} is a CPU-only build. Install a CUDA build of torch"
        if self.settings.accelerator == ("cpu",):
            return 'accelerator is "cpu". Add "cuda" to it'
        return f"no CUDA toolkit was found. {TOOLKIT_ADVICE}"

    def _archs(self, toolkit: CudaToolkit) -> tuple[values.ArchRequest, ...]:
        requested = self.settings.cuda_arch or self._default_archs()
        known = [request for request in requested if toolkit.knows(request.arch)]
        release = "nvcc {}.{}".format(*toolkit.version)
        left_out = ", ".join(str(request.arch) for request in requested if request not in known)
        if not known:
            offered = ", ".join(map(str, sorted(toolkit.archs)))
            raise SettingsError(f"{release} knows none of cuda-arch {left_out}.\nChoose among {offered}.")
        if left_out:
            self.reporter.warn(f"left out cuda-arch {left_out}, which {release} does not know.")
        if not self.settings.cuda_arch:
            newest = max(known, key=lambda request: (not request.arch.suffix, request.arch))
            known = [request._replace(ptx=request is newest) for request in known]
        return tuple(known)

    def _default_archs(self) -> tuple[values.ArchRequest, ...]:
        if listed := os.environ.get("TORCH_CUDA_ARCH_LIST", "").strip():
            try:
                return values.cuda_archs(listed)
            except ValueError as error:
                raise SettingsError(f"TORCH_CUDA_ARCH_LIST: {error}.") from None
        return values.cuda_archs(self.torch_flags["archs"])
