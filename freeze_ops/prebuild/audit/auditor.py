"""Auditing a binary, or recalling an earlier audit of it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ...binaries import read_gpu_archs
from ...cache import key_of
from ...files import file_digest
from ...pack import schema
from ..compile import CONTENT, PRESENCE, Binary, answer_now
from ..context import Context
from .elf_audit import ElfAudit
from .findings import Findings
from .pe_audit import PeAudit


class Auditor:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._audit = PeAudit(context) if context.platform.uses_pe else ElfAudit(context)

    def audit(self, binary: Binary, is_python_module: bool, loaded_first: Sequence[Binary] = ()) -> Findings:
        """Return what a binary needs, or raise AuditError. `loaded_first` are the ops that it may call into."""
        digests = [each.output.sha256 for each in (binary, *loaded_first)]
        key = key_of("audit", self._surroundings, digests, is_python_module, binary.commands.library_folders())
        known = self._context.cache.recall(key)
        if known:
            findings = schema.decode(Findings, known["findings"])
            if all(answer_now(question) == answer for question, answer in known["facts"].items()):
                return findings
        self._audit.looked_for.clear()
        findings = self._examine(binary, is_python_module, loaded_first)
        questions = [f"{CONTENT} {path}" for path in findings.other_libraries]
        questions += [f"{PRESENCE} {path}" for path in sorted(self._audit.looked_for)]
        facts = {question: answer_now(question) for question in questions}
        self._context.cache.remember(key, {"findings": schema.encode(findings), "facts": facts})
        return findings

    @cached_property
    def _surroundings(self) -> list[object]:
        """What an audit depends on besides the binary: the audit's own code, torch, and the library path."""
        own_code = list(map(file_digest, sorted(Path(__file__).parent.glob("*.py"))))
        torch = self._context.torch
        library_path = os.environ.get("PATH" if self._context.platform.uses_pe else "LD_LIBRARY_PATH")
        return [own_code, torch.folder, torch.version_text, library_path]

    def _examine(self, binary: Binary, is_python_module: bool, loaded_first: Sequence[Binary]) -> Findings:
        recipe = binary.commands.recipe
        if self._context.platform.uses_elf or self._context.platform.uses_pe:
            findings = self._audit.examine(binary, is_python_module, loaded_first)
        else:
            findings = Findings(needs_torch=recipe.with_torch, needs_driver=binary.commands.needs_driver)
        if not recipe.with_cuda:
            return findings
        machine_code, ptx = read_gpu_archs(binary.output.path.read_bytes())
        return replace(findings, cuda_binary=tuple(map(str, machine_code)), cuda_ptx=tuple(map(str, ptx)))
