"""The compile and link steps of a Recipe for a Target."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ...cache import Output, key_of
from ...installed import python_include
from ...pack import NATIVE, flags
from ...toolchain import CudaToolkit, instruction_flags, platform_with, shared_libraries
from ..context import Context
from ..recipe import Recipe, Target
from .base_flags import with_base_flags
from .steps import PYTHON_LINK, SITE_LINK, SOURCE_LINK, Links, ObjectFile, Step

# The runtime loads the driver, which a build machine need not have, so it is never linked.
_DRIVER_FLAGS = ("-lcuda", "-l:libcuda.so.1")
# Code that takes one of flags.SIMD_DEFINES gets the one for the level that it is being built for.
_SIMD_DEFINE_OF_LEVEL = {"x86-64-v2": "-D__SCALAR__", "x86-64-v3": "-D__AVX256__", "x86-64-v4": "-D__AVX512__"}


class Commands:
    def __init__(self, context: Context, recipe: Recipe, target: Target) -> None:
        self.recipe = recipe
        self.target = target
        self._context = context
        self._platform = platform_with(context.compiler.command, context.platform)
        self._platform.check_sources(recipe.name, recipe.sources, recipe.includes)
        self.toolkit: CudaToolkit | None = None
        if recipe.with_cuda and context.targets.cuda:
            self.toolkit = context.targets.cuda.toolkit
        site_packages = context.torch.folder.parent
        folders = {SITE_LINK: site_packages, PYTHON_LINK: python_include(), SOURCE_LINK: recipe.root}
        self.links = Links(tuple((name, folder) for name, folder in folders.items() if context.can_link_to(folder)))

    @cached_property
    def compiles(self) -> list[Step]:
        """A step for each source."""
        if not self.recipe.units:
            return list(map(self._compile, self.recipe.sources))
        steps = []
        for source, unit in zip(self.recipe.sources, self.recipe.units, strict=True):
            recipe = replace(self.recipe, cflags=unit.flags, cuda_cflags=unit.flags, units=())
            steps.append(Commands(self._context, recipe, self.target)._compile(source, unit.compiler))
        return steps

    def link(self, outputs: Sequence[Output]) -> Step:
        """Return the step that links what the compiles made."""
        objects = []
        for number, output in enumerate(outputs):
            objects.append(ObjectFile(f"{number}{self._platform.object_suffix}", output.path, output.sha256))
        names = [each.name for each in objects]
        program, *arguments = self._platform.link_command(self._context.compiler.command, names, self._link_flags())
        return Step(
            label=f"{self.recipe.name} ({self.target}): link",
            program=(program,),
            arguments=tuple(map(self.links.relative, arguments)),
            output="out" + self._platform.module_suffix,
            links=self.links,
            versions=self._versions,
            objects=tuple(objects),
        )

    @property
    def needs_driver(self) -> bool:
        """Whether the op asked to be linked to the NVIDIA driver."""
        return bool({*_DRIVER_FLAGS, "cuda.lib"} & set(self.recipe.ldflags))

    def library_folders(self) -> list[Path]:
        """Return where the link looked for libraries, besides the system's folders."""
        rest, rpaths = flags.split_rpaths(self.recipe.ldflags)
        rest, searched = flags.split_paths(rest, flags.LIBRARY_OPTIONS)
        beside_named_files = map(os.path.dirname, filter(os.path.isfile, rest))
        folders = list(map(Path, filter(os.path.isabs, (*searched, *rpaths, *beside_named_files))))
        if self.toolkit:
            folders += self.toolkit.library_folders
        return folders

    def cpu_features(self) -> frozenset[str]:
        """Return the features that the op's own flags, such as -mavx2, and the Target's allow together.

        Where the flags are only a level's, the answer is empty, since the level says it all.
        """
        level = self.target.cpu
        host_flags = self._host_flags(level)
        if self.toolkit:
            host_flags += self.recipe.cuda_cflags
        choosing = instruction_flags(host_flags)
        if level != NATIVE:
            choosing = flags.without_cpu_flags(choosing)
            if choosing == self._platform.cpu_flags(level):
                return frozenset()
        return self._features_enabled_by(choosing)

    @cached_property
    def _versions(self) -> str:
        context = self._context
        python = (context.python_tag, context.platform.machine, sys.version_info[:3])
        toolkit = self.toolkit and self.toolkit.identity
        return key_of(context.compiler.identity, python, context.torch.version_text, self.recipe.origin, toolkit)

    def _features_enabled_by(self, choosing: list[str]) -> frozenset[str]:
        compiler, cache = self._context.compiler, self._context.cache
        if any(map(flags.is_native, choosing)):  # the answer is this machine's, and a cache can move
            return self._platform.features_enabled(compiler.command, choosing)
        key = key_of("cpu features", compiler.identity, choosing)
        features = cache.recall(key)
        if features is None:
            features = sorted(self._platform.features_enabled(compiler.command, choosing))
            cache.remember(key, features)
        return frozenset(features)

    def _compile(self, source: str, compiler: str = "") -> Step:
        """`compiler` is that of a Unit. Without one, the source's suffix decides."""
        compiler = compiler or self._compiler_for(source)
        level = "" if source in self.recipe.baseline_sources else self.target.cpu
        path = self.links.relative_path(source)
        program, launcher, _ = self._context.compiler
        preprocessing: list[str] = []  # nvcc preprocesses once for each GPU and once for the host
        if self.toolkit and compiler == "nvcc":
            program = (str(self.toolkit.nvcc),)
            arguments = self._nvcc_arguments(path, level)
            if launcher and "ccache" not in launcher[0]:  # of the launchers, only the caches understand nvcc
                launcher = ()
        else:
            recipe = replace(self.recipe, name="any") if source in self.recipe.nameless_sources else self.recipe
            all_flags = with_base_flags(self._context, recipe, self.toolkit, "cflags", self._host_flags(level))
            as_c = compiler == "c"
            arguments = self._platform.compile_arguments(all_flags, path, as_c=as_c)
            preprocessing = self._platform.preprocess_arguments(all_flags, path, as_c=as_c)

        # "native" means something else on the next machine that this cache is restored on.
        native_features = None
        if level == NATIVE:
            native_features = sorted(self._features_enabled_by(self._platform.cpu_flags(level)))
        return Step(
            label=f"{self.recipe.name} ({self.target._replace(cpu=level)}): {Path(source).name}",
            program=program,
            arguments=tuple(map(self.links.relative, arguments)),
            output="out" + self._platform.object_suffix,
            links=self.links,
            versions=key_of(self._versions, native_features),
            launcher=launcher,
            generated=self.recipe.generated,
            preprocessing=tuple(map(self.links.relative, preprocessing)),
        )

    def _compiler_for(self, source: str) -> str:
        if source.endswith((".cu", ".cuh")):
            return "nvcc"
        return "c" if source.endswith(".c") and not self.recipe.c_as_cpp else "c++"

    def _host_flags(self, level: str) -> list[str]:
        # The level's come first, so that an explicit -march or -mavx2 of the op's own still holds.
        host_flags = [*self._platform.cpu_flags(level), *self._hiding_conda()]
        for flag in flags.without_cpu_flags(self.recipe.cflags):
            if flag in flags.SIMD_DEFINES and level != self.target.cpu:  # a source that is the same at every level
                flag = "-D__SCALAR__"
            elif flag in flags.SIMD_DEFINES:
                flag = _SIMD_DEFINE_OF_LEVEL.get(level, flag)
            host_flags.append(flag)
        return host_flags

    def _hiding_conda(self) -> list[str]:
        """conda keeps torch's headers and its compiler's under its own folder, which __FILE__ would put in the op."""
        if not self._platform.uses_elf or not os.path.isdir(os.path.join(sys.base_prefix, "conda-meta")):
            return []
        spellings = dict.fromkeys([sys.base_prefix, os.path.realpath(sys.base_prefix)])
        return [f"-ffile-prefix-map={folder}=_conda" for folder in spellings]

    def _nvcc_arguments(self, source: str, level: str) -> list[str]:
        own = flags.without_gpu_flags(self.recipe.cuda_cflags)
        if flags.asks_for_native(self.recipe.cuda_cflags):
            for flag in self._platform.cpu_flags(level):
                own.append(f"-Xcompiler={flag}")
        own += [f"-Xcompiler={flag}" for flag in self._hiding_conda()]
        if self.toolkit and self.toolkit.version >= (13, 0):
            # nvcc names anonymous namespaces after the source's real path and a random number.
            fixed_name = "s" + key_of(source)[:16]
            own += [f"--frandom-seed={fixed_name}", f"-Xcudafe=--orig_src_path_name={fixed_name}"]
        for request in self.target.cuda_archs:
            number = request.arch.number
            own.append(f"-gencode=arch=compute_{number},code=sm_{number}")
            if request.ptx:
                own.append(f"-gencode=arch=compute_{number},code=compute_{number}")

        arguments = with_base_flags(self._context, self.recipe, self.toolkit, "cuda_cflags", own)
        names_host_compiler = any(flag.startswith(("-ccbin", "--compiler-bindir")) for flag in own)
        if not names_host_compiler:
            arguments = self._platform.nvcc_host_flags(self._context.host_compiler) + arguments
        return [*arguments, "-MD", "-MF", "out.d", "-c", source, "-o", "out" + self._platform.object_suffix]

    def _link_flags(self) -> list[str]:
        without_rpaths, _ = flags.split_rpaths(self.recipe.ldflags)
        own = [flag for flag in flags.without_cpu_flags(without_rpaths) if flag not in _DRIVER_FLAGS]
        own = self._platform.own_link_flags(own)
        link_flags = with_base_flags(self._context, self.recipe, self.toolkit, "ldflags", own)
        if self.toolkit:
            for folder in self.toolkit.library_folders:
                link_flags.append(f"{self._platform.library_folder_option}{folder}")
        # Link to the copy of each library that torch will have loaded.
        torchs_folders = shared_libraries.package_library_folders(self._context.torch)
        return self._platform.prefer_libraries_in(torchs_folders, link_flags)
