"""A drop-in for ``cx_Freeze.setup``."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import cx_Freeze

from ..errors import FreezeOpsError
from ..files import write_atomically
from ..installed import package_modules
from ..reporter import Reporter
from .folder import complete_folder
from .modules import reachable_modules
from .plan import Plan, plan_freeze

__all__ = ["setup"]


def setup(**attributes: Any) -> Any:
    """Takes what ``cx_Freeze.setup`` takes. The app's own options, commands and init scripts are kept."""
    commands = dict(attributes.get("cmdclass") or {})
    commands["build_exe"] = type("build_exe", (_WithOps, commands.get("build_exe", cx_Freeze.build_exe)), {})
    return cx_Freeze.setup(**{**attributes, "cmdclass": commands})


class _Announcer(Reporter):
    def __init__(self, command: Any) -> None:
        self._command = command

    def note(self, message: str) -> None:
        self._command.announce(f"freeze-ops: {message}", 20)  # logging.INFO

    def warn(self, message: str) -> None:
        self._command.warn(f"freeze-ops: {message}")


class _WithOps:
    def run(self: Any) -> None:
        executables = self.distribution.executables
        scripts = [Path(executable.main_script).absolute() for executable in executables]
        work = Path(self.build_base, "freeze-ops-cx").absolute()
        try:
            modules = reachable_modules(scripts, [*self.includes, *self.packages], excluded=self.excludes)
            plan = plan_freeze(scripts, modules, work, _Announcer(self))
            if plan.built:
                _extend_options(self, plan)
                for executable, script in zip(executables, scripts, strict=True):
                    _start_runtime(executable, plan.start_code('sys.prefix, "lib"', script.name), work)
            super().run()  # type: ignore[misc]
            complete_folder(plan, modules, Path(self.build_exe), Path(self.build_exe, "lib"))
        except FreezeOpsError as error:
            raise SystemExit(f"error: freeze-ops: {error}") from None


def _extend_options(command: Any, plan: Plan) -> None:
    needs = plan.needs
    if "torch" in plan.packages:
        # torch imports much of itself by name, and reads its own source. PyInstaller's hook does the same.
        needs.modules |= {name for name in package_modules("torch") if not name.startswith("torch.testing._internal")}
        needs.sources.add("torch")
        # cx_Freeze follows imports by recursion, and torch's go deeper than Python's default allows.
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 10_000))
    excluded = tuple(f"{name}." for name in command.excludes)
    command.includes += sorted(name for name in needs.modules if not f"{name}.".startswith(excluded))
    on_disk = {name.partition(".")[0] for name in (*needs.sources, *(place.split("/")[0] for place in needs.files))}
    on_disk &= plan.packages
    command.zip_include_packages = [name for name in command.zip_include_packages if name not in on_disk]
    command.zip_exclude_packages = [*command.zip_exclude_packages, *sorted(on_disk)]
    if plan.script.name in needs.files:  # linecache finds a relative file name along sys.path
        command.replace_paths = [*command.replace_paths, ("*", "")]
    # cx_Freeze leaves out whatever is in /usr/lib, and a bare machine need not have these.
    command.bin_includes += [f"{name}*" for name in needs.system_libraries]


def _start_runtime(executable: Any, start: str, work: Path) -> None:
    """Give the executable a copy of its init script whose `run` starts the runtime first."""
    wrapper = f"\n\ndef run(*args, _run=run):\n    import freeze_ops.runtime\n    {start}    _run(*args)\n"
    path = work / f"{executable.init_module_name}.py"
    write_atomically(path, Path(executable.init_script).read_bytes() + wrapper.encode())
    executable.init_script = path
