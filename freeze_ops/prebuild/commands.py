"""The compile and link steps of a Recipe for a Target: torch's flags, then the op's, then the Target's."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from .. import installed as env
from ..cache import Output, key_of
from ..pack import NATIVE, flags
from ..toolchain import instruction_flags
from ..toolchain.shared_libraries import package_library_folders
from .context import MARKERS, Context
from .recipe import Recipe, Target
from .steps import PYTHON_LINK, SITE_LINK, SOURCE_LINK, Links, Step

_DRIVER = ("-lcuda", "-l:libcuda.so.1")
# What DeepSpeed's kernels expect beside each level, for builders of the app's own.
_SIMD_DEFINES = {"x86-64-v2": "-D__SCALAR__", "x86-64-v3": "-D__AVX256__", "x86-64-v4": "-D__AVX512__"}


class Commands:
    def __init__(self, context: Context, recipe: Recipe, target: Target) -> None:
        self.context, self.recipe, self.target = context, recipe, target
        self._platform = context.platform
        self._toolkit = context.cuda.toolkit if recipe.with_cuda and context.cuda else None
        folders = ((SITE_LINK, context.torch.folder.parent), (PYTHON_LINK, env.python_include()))
        self._links = Links((*folders, (SOURCE_LINK, recipe.root)))
        python = (context.built_for.python, context.built_for.machine, sys.version_info[:3])
        toolkit = self._toolkit and self._toolkit.identity
        self._versions = key_of(context.compiler.identity, python, context.torch.version_text, recipe.origin, toolkit)

    def compiles(self) -> list[Step]:
        return [self._compile(source) for source in self.recipe.sources]

    def link(self, objects: Sequence[Output]) -> Step:
        named = tuple((f"{n}{self._platform.object_suffix}", o.path, o.sha256) for n, o in enumerate(objects))
        own = flags.without_cpu_flags(flags.split_rpaths(self.recipe.ldflags)[0])
        # The runtime loads the driver, which a build machine need not have.
        own = [flag for flag in own if flag not in _DRIVER]
        if self._platform.uses_elf:
            own.append("-Wl,--as-needed")  # an op that calls nothing in torch then does not need it
        words = self._fill("ldflags", own)
        if self._toolkit:
            option = self._platform.library_folder_option
            words += [f"{option}{folder}" for folder in self._toolkit.library_folders]
        if self._platform.uses_elf:
            words = [word for flag in words for word in self._torchs_copy(flag)]
        command = self._platform.link_command(self.context.compiler.command, [name for name, *_ in named], words)
        return Step(
            label=f"{self.recipe.name} ({self.target}): link",
            program=tuple(command[:1]),
            arguments=tuple(map(self._links.relative, command[1:])),
            output="out" + self._platform.module_suffix,
            links=self._links,
            versions=self._versions,
            objects=named,
        )

    @property
    def needs_driver(self) -> bool:
        return any(flag in (*_DRIVER, "cuda.lib") for flag in self.recipe.ldflags)

    def library_folders(self) -> list[Path]:
        """Where the link looked for libraries, besides the system's folders."""
        rest, rpaths = flags.split_rpaths(self.recipe.ldflags)
        rest, searched = flags.split_paths(rest, ("-L", "/LIBPATH:"))
        named = [os.path.dirname(word) for word in rest if os.path.isfile(word)]
        toolkit = self._toolkit.library_folders if self._toolkit else ()
        return [*(Path(folder) for folder in (*searched, *rpaths, *named) if os.path.isabs(folder)), *toolkit]

    def cpu_features(self) -> frozenset[str]:
        """What the op's own flags, such as -mavx2, and the Target's together allow the compiler to use."""
        host_flags = self._host_flags(self.target.cpu) + (list(self.recipe.cuda_cflags) if self._toolkit else [])
        wanted = [f for f in instruction_flags(host_flags) if self.target.cpu == NATIVE or not flags.is_native(f)]
        if not wanted or (self.target.cpu != NATIVE and wanted == self._platform.cpu_flags(self.target.cpu)):
            return frozenset()
        return self._features(wanted)

    def _features(self, wanted: list[str]) -> frozenset[str]:
        context = self.context
        key = key_of("features", context.compiler.identity, wanted)
        known = None if any(map(flags.is_native, wanted)) else context.cache.recall(key)
        if known is None:
            known = sorted(self._platform.features_enabled(context.compiler.command, wanted))
            context.cache.remember(key, known)
        return frozenset(known)

    def _compile(self, source: str) -> Step:
        cpu = "" if source in self.recipe.baseline_sources else self.target.cpu
        path = self._links.relative(source)
        compiler = self.context.compiler
        if self._toolkit and source.endswith((".cu", ".cuh")):
            program: tuple[str, ...] = (str(self._toolkit.nvcc),)
            arguments = self._nvcc_arguments(path, cpu)
            # Of the launchers, only the caches understand nvcc.
            launcher = compiler.launcher if any("ccache" in word for word in compiler.launcher[:1]) else ()
        else:
            program, launcher = compiler.command, compiler.launcher
            as_c = source.endswith(".c") and not self.recipe.c_as_cpp
            arguments = self._platform.compile_arguments(self._fill("cflags", self._host_flags(cpu)), path, as_c=as_c)
        # "native" means something else on the next machine that this cache is restored on.
        native = sorted(self._features(self._platform.cpu_flags(cpu))) if cpu == NATIVE else None
        return Step(
            label=f"{self.recipe.name} ({Target(cpu=cpu, cuda_archs=self.target.cuda_archs)}): {Path(source).name}",
            program=program,
            arguments=tuple(map(self._links.relative, arguments)),
            output="out" + self._platform.object_suffix,
            links=self._links,
            versions=key_of(self._versions, native),
            launcher=launcher,
            generated=self.recipe.generated,
        )

    def _host_flags(self, cpu: str) -> list[str]:
        own = flags.without_cpu_flags(self.recipe.cflags)
        if cpu in _SIMD_DEFINES:
            own = [_SIMD_DEFINES[cpu] if flag in flags.SIMD_DEFINES else flag for flag in own]
        # First, so that an explicit -march or -mavx2 of the op's own still holds.
        return [*self._platform.cpu_flags(cpu), *own]

    def _nvcc_arguments(self, source: str, cpu: str) -> list[str]:
        own = flags.without_gpu_flags(self.recipe.cuda_cflags)
        if flags.asks_for_native(self.recipe.cuda_cflags):
            own += [f"-Xcompiler={flag}" for flag in self._platform.cpu_flags(cpu)]
        for request in self.target.cuda_archs:
            number = request.arch.number
            own.append(f"-gencode=arch=compute_{number},code=sm_{number}")
            own += [f"-gencode=arch=compute_{number},code=compute_{number}"] if request.ptx else []
        host = [] if any(f.startswith(("-ccbin", "--compiler-bindir")) for f in own) else self._ccbin()
        output = "out" + self._platform.object_suffix
        return [*host, *self._fill("cuda_cflags", own), "-MD", "-MF", "out.d", "-c", source, "-o", output]

    def _ccbin(self) -> list[str]:
        return self._platform.nvcc_host_flags(self.context.host_compiler)

    def _fill(self, kind: str, own: list[str]) -> list[str]:
        """torch's flags of one kind, with the op's values where the markers are."""
        includes = [f"-I{folder}" for folder in self.recipe.includes]
        if not self.recipe.with_torch:
            cflags, ldflags = (
                self._platform.module_compile_flags(env.python_include()),
                self._platform.module_link_flags,
            )
            return [*ldflags, *own] if kind == "ldflags" else [*includes, *cflags, *own]
        template = self.context.torch_flags["cuda" if self._toolkit else "cpu"][kind]
        if kind == "cuda_cflags":
            # torch names a standard only if the op does not.
            has_standard = any(re.match(r"--?std\b", flag) for flag in own)
            template = [f for f in template if not f.startswith(("-gencode", "-std=") if has_standard else "-gencode")]
        words: list[str] = []
        for word in template:
            if word == MARKERS["flags"]:
                words += own
            elif MARKERS["includes"] in word:
                words += includes
            elif MARKERS["toolkit"] in word:
                words = words[:-1] if words[-1:] == ["-isystem"] else words
                words += self._toolkit_includes() if kind != "ldflags" else []
            else:
                words.append(word.replace(MARKERS["name"], self.recipe.name))
        return words

    def _toolkit_includes(self) -> list[str]:
        assert self._toolkit is not None
        return [word for folder in self._toolkit.includes for word in self._platform.system_include_flags(folder)]

    def _torchs_copy(self, flag: str) -> list[str]:
        """Link to the library that torch will have loaded. pip's have no unversioned name for -l to find."""
        if re.fullmatch(r"-l[\w+-]+", flag):
            for folder in package_library_folders(self.context.torch):
                for library in sorted(folder.glob(f"lib{flag[2:]}.so.*"))[:1]:
                    return [f"-L{folder}", f"-l:{library.name}"]
        return [flag]
