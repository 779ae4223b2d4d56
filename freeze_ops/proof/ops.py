"""What a frozen run reported: the ops that it loaded or missed, and the graphs that it compiled or did not."""

from __future__ import annotations

from ..bundling import Bundle
from ..installed import TORCH
from ..integrations import integration_classes, is_optional
from ..pack import fold_name, split_name
from ..record import Evidence
from ..runs import Report
from .compare import side_by_side
from .finding import Finding


class FrozenOps:
    def __init__(self, reports: list[Report], bundle: Bundle) -> None:
        self._reports = reports
        self._bundle = bundle
        # The bare names of the ops that the app loaded, and how many of torch.compile's graphs ran compiled.
        self.loaded = self._comparable({report.subject for report in self._with_status("used")})
        self.graphs = len(self._with_status("compiled"))

    def misses(self) -> list[Finding]:
        """Return a failure for each op that the app asked for and the bundle lacks, even if the app went on."""
        misses = {}
        for report in self._with_status("missed"):
            misses[report.subject] = Finding("failed", report.subject, f"the app asked for it: {report.detail}")
        return list(misses.values())

    def slowdowns(self, *, is_declared: bool) -> list[Finding]:
        """Return the code that ran without its kernels. A declared run was traced, and so should have had them."""
        slowdowns = []
        torch = TORCH.find()
        is_withheld = torch is not None and torch.is_newer_than_run and not any(op.is_kernel for op in self._bundle.ops)
        for report in self._with_status("eager"):
            detail = f"{report.detail}.\nRun `freeze-ops trace` on this run, and build the app again."
            if is_withheld:
                detail = f"{report.detail}, since this torch's kernels ship only from a build that proves them."
            slowdowns.append(
                Finding("failed" if is_declared and not is_withheld else "skipped", report.subject, detail)
            )
        return slowdowns

    def differences_from(self, evidence: Evidence) -> list[str]:
        """Return how what the frozen run loaded differs from what a trace of the run did."""
        differences = []
        expected = self._comparable({*evidence.ops, *(load.name for load in evidence.loads if load.failure is None)})
        if expected != self.loaded:
            heading = "the ops that were loaded differ"
            if expected - self.loaded:
                heading += f", so the frozen app fell back to other code for {_listed(expected - self.loaded)}"
            differences.append(side_by_side(heading, {"traced": _listed(expected), "frozen": _listed(self.loaded)}))
        has_kernels = any(op.is_kernel for op in self._bundle.ops)
        if evidence.uses_torch_compile and has_kernels and not self.graphs and not self._with_status("eager"):
            differences.append("the traced run compiled graphs with torch.compile, and the frozen one compiled none")
        return differences

    def _with_status(self, status: str) -> list[Report]:
        return [report for report in self._reports if report.status == status]

    def _comparable(self, names: set[str]) -> set[str]:
        """Return ops' bare names, less those that load without the app asking, which only one side would report."""
        parts = {integration.name for integration in integration_classes() if integration.ops_are_parts}
        required: set[str] = set()
        for op in self._bundle.ops:
            required.update(map(fold_name, op.requires))
            if is_optional(op) and all(variant.cpu_features for variant in op.variants):
                required.add(op.name)
        bare_names = set()
        for provider, name in map(split_name, map(fold_name, names)):
            if provider not in parts and name not in required:
                bare_names.add(name)
        return bare_names


def _listed(names: set[str]) -> str:
    return ", ".join(sorted(names)) or "none"
