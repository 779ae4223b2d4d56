"""torch.compile's default back end. It has no ops of its own, and on a GPU it compiles kernels as the app runs."""

from __future__ import annotations

from ..prebuild import App, AppFindings, Integration
from .syntax import uses_any


class InductorIntegration(Integration):
    name = "inductor"

    def scan(self, app: App, findings: AppFindings) -> None:
        is_in_code = any(uses_any(module, ("torch.compile",)) for module in app.own_modules)
        if is_in_code or app.record.uses_torch_compile:
            findings.needs_runtime = True
            findings.compiles_kernels = True
