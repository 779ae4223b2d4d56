"""What the installed DeepSpeed's builders say about their ops. probe.py does the asking, and describes the answer."""

from __future__ import annotations

import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from ...files import file_digest
from ...installed import Library, package_folders, version_of
from ...pack import ACCELERATORS, NATIVE, X86_FEATURES, features_of
from ...prebuild import Context, run_probe

DEEPSPEED = Library("deepspeed", "git_version_info_installed.py", oldest=(0, 15), newest=(0, 20))
# The builders read these.
BUILDER_VARIABLES = ("CFLAGS", "LDFLAGS", "CUTLASS_PATH", "CCL_ROOT", "DS_SKIP_CUDA_CHECK", "DS_DEBUG_CUDA_BUILD")

_PROBE = Path(__file__).with_name("probe.py")


class Builders:
    def __init__(self, context: Context) -> None:
        self.package = DEEPSPEED.find()
        self._context = context
        self._has_asked_again = False

    @cached_property
    def by_op(self) -> dict[str, Any]:
        """The probe's answer, which is empty if DeepSpeed is not installed."""
        return self._ask(fresh=False)

    def by_accelerator(self, op: str) -> dict[str, Any]:
        """Return what each accelerator's builder of an op says. They can be quite different ops."""
        return {name: self.by_op[op][name] for name in ACCELERATORS if name in self.by_op[op]}

    def ops_switched_by(self, variable: str) -> list[str]:
        """Return the ops that a DS_BUILD_ variable stands for."""
        return [op for op in sorted(self.by_op) if self.by_op[op]["variable"] == variable]

    def ops_built_by(self, class_name: str) -> list[str]:
        """Return the op of the builder class that has this name, if there is one."""
        return [op for op in self.by_op if class_name in self.by_op[op]["classes"]]

    def ask_again_about(self, op: str) -> bool:
        """Replace a cached answer with a new one, once a build. Return whether the op's answer could have changed."""
        was_tried = any(builder["calls"] for builder in self.by_accelerator(op).values())
        if self._has_asked_again or not was_tried:
            return False
        self._has_asked_again = True
        self.by_op = self._ask(fresh=True)
        return True

    def _ask(self, *, fresh: bool) -> dict[str, Any]:
        if self.package is None:
            return {}
        self.package.check_supported()
        context = self._context
        cpus = {level: self._as_cpuinfo(level) for level in context.targets.cpus}
        request: dict[str, Any] = {"cpus": cpus, "gpus": [], "toolkit": None, "cutlass": _cutlass_package()}
        variables = list(map(os.environ.get, BUILDER_VARIABLES))
        depends_on = [self.package.folder, self.package.version_text, context.torch.version_text, variables]
        # One that is installed in place changes without a new version.
        depends_on += map(file_digest, sorted((self.package.folder / "ops/op_builder").glob("**/*.py")))
        cuda = context.targets.cuda
        if cuda is not None:
            request["gpus"] = [str(each.arch) for each in cuda.archs]
            request["toolkit"] = str(cuda.toolkit.home)
            depends_on.append(cuda.toolkit.identity)
        answer: dict[str, Any] = run_probe(context.cache, "deepspeed", _PROBE, request, depends_on, fresh=fresh)
        return answer

    def _as_cpuinfo(self, level: str) -> dict[str, Any]:
        """Describe a CPU level as py-cpuinfo would, which is what the builders consult."""
        platform = self._context.platform
        features = features_of(level)
        if level == NATIVE:
            features = platform.features_enabled(self._context.compiler.command, platform.cpu_flags(level))
        return {
            "arch": "X86_64" if platform.machine == "x86_64" else "ARM_8",
            "flags": [re.sub(r"[.-]", "_", name) for name in X86_FEATURES if name in features],
        }


def _cutlass_package() -> list[str] | None:
    """Return the folder of the sources in nvidia-cutlass, and its version, if that is installed."""
    for folder in package_folders("cutlass_library"):
        if (folder / "source" / "include").is_dir():
            return [str(folder / "source"), version_of("nvidia-cutlass") or "3.1"]
    return None
