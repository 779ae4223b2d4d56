"""From compiled binaries, by way of the audit, to the entries of a manifest."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ...cache import key_of
from ...errors import BuildError
from ...files import file_digest
from ...installed import python_include
from ...pack import File, Input, Op, Signature, Variant, digests, dump_archive, features_of, is_inside
from ...runtime import place_of
from ..audit import Auditor
from ..build_context import BuildContext
from ..compile import Binary, Failed
from ..recipe import OpPlan, Target, VariantPlan
from .pack_folder import LIBRARIES, variant_file


class CompileError(BuildError):
    """The compiler or the linker failed."""

    def __init__(self, plan: OpPlan, failed: Failed) -> None:
        what = failed.step.label.partition(" ")[2]
        super().__init__(f"{plan.full_name} {what} failed:\n{failed.first_errors}\nThe whole log is {failed.log}")
        self.first_errors = failed.first_errors


class Assembler:
    def __init__(
        self, context: BuildContext, results: Mapping[VariantPlan, Binary | Failed], plans: list[OpPlan]
    ) -> None:
        # Where each of the pack's files is now.
        self.sources: dict[File, Path] = {}
        self._context = context
        self._results = results
        self._auditor = Auditor(context)
        self._plans = {plan.full_name: plan for plan in plans}
        self._libraries: dict[str, File] = {}

    def check_compiled(self, plan: OpPlan) -> None:
        """Raise CompileError if any of an op's variants failed."""
        for variant in plan.variants:
            result = self._results.get(variant)
            if isinstance(result, Failed):
                raise CompileError(plan, result)

    def assemble(self, plan: OpPlan) -> Op:
        """Audit an op's binaries, and return its entry in the manifest."""
        loaded_first = []
        for name in plan.requires:
            required = self._plans.get(f"{plan.provider}:{name}")
            if required is None:
                raise BuildError(f"{plan.full_name} loads {name}, which cannot be built here.")
            loaded_first += self._binaries_of(required)[:1]  # each variant has the same symbols
        variants = []
        for binary in self._binaries_of(plan):
            variants.append(self._variant(plan, binary, loaded_first))
        return Op(
            name=plan.name,
            provider=plan.provider,
            variants=tuple(variants),
            is_python_module=plan.is_python_module,
            requires=plan.requires,
            signature=self._signature_of(plan),
            failure=plan.failure,
        )

    def archive(self) -> File | None:
        """Return the pack's archive, if any integration has something for one."""
        entries: dict[str, bytes] = {}
        for integration in self._context.integrations:
            entries |= integration.archive_entries()
        if not entries:
            return None
        cache = self._context.cache
        key = key_of("archive", {name: hashlib.sha256(content).hexdigest() for name, content in entries.items()})
        stored = cache.find(key, str)
        if stored is None:
            with cache.workspace() as workspace:
                (workspace / "archive").write_bytes(dump_archive(entries))
                stored = cache.store(key, workspace / "archive", {})
        file = variant_file("caches", "any", stored.sha256, ".zip")
        self.sources[file] = stored.path
        return file

    def _signature_of(self, plan: OpPlan) -> Signature | None:
        """Add the op's own headers, as the compiler read them, so that it is never given to a call that has others."""
        if plan.signature is None or plan.import_root is None:
            return plan.signature
        paths: set[str] = set()
        for binary in self._binaries_of(plan):
            paths.update(map(os.path.normpath, binary.files_compiled()))
        named = {each.place for each in plan.signature.sources}
        texts = {each.place: each.digest for each in plan.signature.texts}
        headers = []
        for path in sorted(filter(os.path.isabs, paths)):
            place = place_of(path, plan.import_root)
            if not is_inside(place) or place in named or Path(path).is_relative_to(python_include()):
                continue
            digest = digests.text_digest(digests.read_source(path))
            if texts.get(place, digest) != digest:
                raise BuildError(
                    f"{plan.full_name} now includes {path} in another way than when it was traced.\n"
                    "Run `freeze-ops trace --fresh` on the app."
                )
            if place not in texts:
                headers.append(Input(place, digest))
        return replace(plan.signature, headers=tuple(headers))

    def _binaries_of(self, plan: OpPlan) -> list[Binary]:
        self.check_compiled(plan)
        binaries = []
        for variant in plan.variants:
            binary = self._results[variant]
            assert isinstance(binary, Binary)
            binaries.append(binary)
        return binaries

    def _variant(self, plan: OpPlan, binary: Binary, loaded_first: list[Binary]) -> Variant:
        target, toolkit = binary.commands.target, binary.commands.toolkit
        findings = self._auditor.audit(binary, plan.is_python_module, loaded_first)
        file = variant_file(plan.name, _file_label(target), binary.output.sha256, self._context.platform.module_suffix)
        self.sources[file] = binary.output.path
        features = binary.commands.cpu_features().union(binary.commands.recipe.cpu_features)
        cuda_version = 0
        if toolkit and (findings.cuda_binary or findings.cuda_ptx):
            major, minor = toolkit.version
            cuda_version = major * 1000 + minor * 10
        return Variant(
            file=file,
            accelerators=target.accelerators,
            cpu=target.cpu,
            cpu_features=tuple(sorted(features - features_of(target.cpu))),
            cuda_binary=findings.cuda_binary,
            cuda_ptx=findings.cuda_ptx,
            cuda_version=cuda_version,
            needs_torch=findings.needs_torch,
            needs_driver=findings.needs_driver,
            libraries=tuple(map(self._library, map(Path, findings.other_libraries))),
            package_libraries=findings.package_libraries,
        )

    def _library(self, path: Path) -> File:
        """Return the pack's copy of a shared library."""
        file = File(f"{LIBRARIES}/{path.name}", file_digest(path))
        earlier = self._libraries.setdefault(path.name, file)
        if earlier != file:
            raise BuildError(
                f"two ops need different libraries named {path.name}: {path} and "
                f"{self.sources[earlier]}.\nA process can load only one; link both to it."
            )
        self.sources[file] = path
        return file


def _file_label(target: Target) -> str:
    words = []
    if target.cpu:
        words.append(target.cpu)
    if target.cuda_archs:
        words.append("cuda")
    return "-".join(words) or "any"
