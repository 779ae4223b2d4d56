"""From audited binaries to the entries of a manifest."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ..errors import BuildError
from ..files import file_digest
from ..pack import CPU_LEVELS, File, Op, Variant
from . import store
from .audit import Auditor
from .compile import Binary, Build
from .context import Context
from .pool import Failed
from .recipe import OpPlan


class CompileError(BuildError):
    def __init__(self, plan: OpPlan, failed: Failed) -> None:
        what = failed.step.label.partition(" ")[2]
        super().__init__(f"{plan.full_name} {what} failed:\n{failed.first_errors}\nThe whole log is {failed.log}")
        self.first_errors = failed.first_errors


class Assembler:
    def __init__(self, context: Context, results: Mapping[Build, Binary | Failed], plans: list[OpPlan]) -> None:
        self._context, self._results = context, results
        self._auditor = Auditor(context)
        self._plans = {plan.full_name: plan for plan in plans}
        # Where each of the pack's files is now.
        self.sources: dict[File, Path] = {}
        self._libraries: dict[str, File] = {}

    def check_compiled(self, plan: OpPlan) -> None:
        for build in plan.builds:
            if isinstance(failed := self._results.get(build), Failed):
                raise CompileError(plan, failed)

    def op(self, plan: OpPlan) -> Op:
        first = []
        for name in plan.requires:
            if f"{plan.provider}:{name}" not in self._plans:
                raise BuildError(f"{plan.full_name} loads {name}, which cannot be built here.")
            first += self._binaries(self._plans[f"{plan.provider}:{name}"])[:1]
        variants = tuple(self._variant(plan, binary, first) for binary in self._binaries(plan))
        return Op(
            plan.name,
            plan.provider,
            variants,
            plan.is_python_module,
            plan.requires,
            plan.signature,
            plan.failure,
        )

    def _binaries(self, plan: OpPlan) -> list[Binary]:
        self.check_compiled(plan)
        return [binary for build in plan.builds if isinstance(binary := self._results[build], Binary)]

    def _variant(self, plan: OpPlan, binary: Binary, loaded_first: list[Binary]) -> Variant:
        context, target = self._context, binary.commands.target
        findings = self._auditor.audit(binary, plan.is_python_module, loaded_first)
        has_kernels = bool(findings.cuda_binary or findings.cuda_ptx)
        label = "-".join(filter(None, [target.cpu, "cuda" if target.cuda_archs else ""])) or "any"
        file = store.variant_file(plan.name, label, binary.output.sha256, context.platform.module_suffix)
        self.sources[file] = binary.output.path
        level = CPU_LEVELS[target.cpu].features if target.cpu in CPU_LEVELS else frozenset()
        major, minor = context.cuda.toolkit.version if has_kernels and context.cuda else (0, 0)
        return Variant(
            file=file,
            accelerators=target.accelerators,
            cpu=target.cpu,
            cpu_features=tuple(sorted(binary.commands.cpu_features() - level)),
            cuda_binary=findings.cuda_binary,
            cuda_ptx=findings.cuda_ptx,
            cuda_version=major * 1000 + minor * 10,
            needs_torch=findings.needs_torch,
            needs_driver=findings.needs_driver,
            libraries=tuple(self._library(Path(path)) for path in findings.other_libraries),
            package_libraries=findings.package_libraries,
        )

    def _library(self, path: Path) -> File:
        file = File(f"{store.LIBRARIES}/{path.name}", file_digest(path))
        if self._libraries.setdefault(path.name, file) != file:
            raise BuildError(
                f"two ops need different libraries named {path.name}: {path} and "
                f"{self.sources[self._libraries[path.name]]}.\nA process can load only one; link both to it."
            )
        self.sources[file] = path
        return file
