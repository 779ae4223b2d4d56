"""torch.compile's default back end. Its ops are the C++ kernels that a trace saw it generate."""

from __future__ import annotations

import json
import os
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from ..config import TRACE_RECORD
from ..errors import PackError
from ..installed import TORCH
from ..pack import NATIVE, Manifest, features_of, flags, vector_set_of
from ..prebuild import OpPlan, Recipe, Target, VariantPlan, Want
from ..record import GENERATED, Evidence, generated_file
from .app import App, AppFindings, Entry, Kind
from .base import PROVING_VARIABLE, AppIntegration
from .syntax import uses_any

_OLDEST_SUPPORTED = (2, 11)
_WORKER = "torch._inductor.compile_worker.__main__"
_TRACE_AGAIN = "Run `freeze-ops trace` on the app."
# Flags that say what to make, or what to warn of. Each op gets its own of those.
_NOT_THE_KERNELS = re.compile(r"-shared|-fPIC|-Wall|-pedantic|/DLL|/LD|-undefined|dynamic_lookup")


class InductorIntegration(AppIntegration):
    name = "inductor"
    patched_library = TORCH
    ops_are_parts = True
    cache_variables = ("TORCHINDUCTOR_CACHE_DIR",)
    compiled_caches = ("{temporary}/torchinductor_",)
    # That cache keeps the old gradient of a custom operator that has been edited.
    plain_settings = (("TORCHINDUCTOR_AUTOGRAD_CACHE", "0"),)

    # Its ops.

    def op_names(self) -> list[str]:
        return sorted(self._kernels)

    def plan_op(self, name: str) -> OpPlan:
        place, levels = self._kernels[name]
        archive = self.context.generated
        try:
            given = json.loads(archive.read(f"{place}.json"))
            cflags, ldflags = list(map(str, given["cflags"])), tuple(map(str, given["ldflags"]))
        except (ValueError, KeyError, TypeError):
            raise PackError(f"the flags of {name} are damaged.\nRun `freeze-ops trace --fresh` on the app.") from None
        own_flags = [flag for flag in flags.without_cpu_flags(cflags) if not _NOT_THE_KERNELS.fullmatch(flag)]
        recipe = Recipe(
            name=name,
            root=self.context.torch.folder,
            sources=(f"{GENERATED}/kernel.cpp",),
            cflags=(*own_flags, f"-DPyInit_kernel=PyInit_{name}"),
            ldflags=ldflags,
            generated=(("kernel.cpp", archive.read(f"{place}.cpp").decode()),),
        )
        return OpPlan(name, self.name, tuple(VariantPlan(recipe, Target(cpu=level)) for level in levels))

    def stated_wants(self, evidence: Evidence) -> list[Want]:
        if not evidence.uses_torch_compile or not self._is_supported():
            return []
        if not self._is_trusted():
            self.context.reporter.warn(
                f"with torch {self.context.torch.version}, which freeze-ops has not been run with, torch.compile's "
                "kernels ship only from a `freeze-ops build` that proves them. Here its CPU graphs will run eagerly."
            )
            return []
        self._warn_of_gaps()
        return [Want("inductor:all", "traced")]

    def archive_entries(self) -> dict[str, bytes]:
        entries = self.context.generated.entries(self._folder) if self._is_trusted() else {}
        caches = {name: content for name, content in entries.items() if not name.startswith(f"{self._folder}cpp/")}
        if entries:  # by which the adapter knows that this torch was traced, even with its caches turned off
            caches[f"{self._folder}traced"] = b""
        return caches

    @cached_property
    def _folder(self) -> str:
        """Where this build of torch has its things in the archive."""
        torch = self.context.torch
        return f"inductor/{torch.version}-{torch.states('git_version')[:10]}/"

    @cached_property
    def _levels_by_vector_set(self) -> dict[str, list[str]]:
        platform = self.context.platform
        levels: dict[str, list[str]] = {}
        for level in self.context.targets.cpus:
            features = features_of(level)
            if level == NATIVE:
                features = platform.features_enabled(self.context.compiler.command, platform.cpu_flags(level))
            levels.setdefault(vector_set_of(platform.machine, features), []).append(level)
        return levels

    @cached_property
    def _kernels(self) -> dict[str, tuple[str, list[str]]]:
        """Each kernel's place in the archive, less its suffix, and the CPU levels to build it for."""
        kernels: dict[str, tuple[str, list[str]]] = {}
        if not self.context.generated.names or not self._is_trusted():
            return kernels
        for vector_set, levels in self._levels_by_vector_set.items():
            for entry in self.context.generated.names_in(f"{self._folder}cpp/{vector_set}"):
                place, suffix = posixpath.splitext(entry)
                if suffix == ".cpp" and posixpath.basename(place).isidentifier():
                    kernels[posixpath.basename(place)] = (place, levels)
        return kernels

    def _is_supported(self) -> bool:
        return self.context.torch.release >= _OLDEST_SUPPORTED

    def _is_trusted(self) -> bool:
        """Names and signatures cannot show that a newer torch's kernels give wrong numbers under our patches."""
        return not self.context.torch.is_newer_than_run or bool(os.environ.get(PROVING_VARIABLE))

    def _warn_of_gaps(self) -> None:
        warn = self.context.reporter.warn
        names = [name for name in self.context.generated.names if name.startswith(self._folder)]
        if not names:
            warn(
                f"{generated_file(self.context.settings.root / TRACE_RECORD)} is missing, or has nothing from torch "
                f"{self.context.torch.version}, so torch.compile's code for the CPU will run eagerly, and its code "
                f"for the GPU will start cold. {_TRACE_AGAIN}"
            )
        if any(name.startswith(f"{self._folder}cpp/") for name in names):
            for vector_set, levels in self._levels_by_vector_set.items():
                if not self.context.generated.names_in(f"{self._folder}cpp/{vector_set}"):
                    warn(f"torch.compile has no kernels for {levels[0]}, which is new in cpu. {_TRACE_AGAIN}")

    # Freezing an app.

    def scan(self, app: App, findings: AppFindings) -> None:
        is_in_code = any(uses_any(module, ("torch.compile",)) for module in app.own_modules)
        if not is_in_code and not app.evidence.uses_torch_compile:
            return
        findings.needs_runtime = True
        findings.compiles_kernels = True
        findings.needed_adapters.add(self.name)
        if self.context.settings.ignores_warnings_about("torch"):
            return
        if not self._is_supported():
            self.context.reporter.warn(
                f"with torch {self.context.torch.version}, torch.compile's code for the CPU will run eagerly. "
                "Its kernels can be bundled from torch 2.11."
            )
        elif not app.evidence.uses_torch_compile:
            self.context.reporter.warn(
                "the app uses torch.compile, and no traced run did, so its code for the CPU will run eagerly, and "
                f'its code for the GPU will start cold. {_TRACE_AGAIN} To accept that, add "torch" to ignore-warnings.'
            )

    def bundle_entries(self, app: App, manifest: Manifest) -> Iterator[Entry]:
        if "torch" in app.packages:
            yield Entry(Kind.MODULE, _WORKER, "torch.compile starts it as a worker")
