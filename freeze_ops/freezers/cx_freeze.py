"""A drop-in for ``cx_Freeze.setup``."""

from __future__ import annotations

import logging
import sys
from pathlib import Path
from typing import Any

import cx_Freeze
from cx_Freeze.common import process_path_specs

from ..bundling import FreezeRequest, Inventory, Plan, modules_to_follow, plan_freeze, reachable_modules
from ..errors import FreezeOpsError
from ..files import write_atomically
from ..installed import package_modules
from ..reporter import Reporter
from ..toolchain import shared_libraries
from .folder import complete_folder

__all__ = ["setup"]

# Goes at the end of a copy of the executable's init script.
_RUN_WRAPPER = """

def run(*args, _run=run):
    import freeze_ops.runtime
    {start_code}
    _run(*args)
"""


def setup(**attributes: Any) -> Any:
    """Take what ``cx_Freeze.setup`` takes. The app's own options, commands and init scripts are kept."""
    commands = dict(attributes.get("cmdclass") or {})
    apps_command = commands.get("build_exe", cx_Freeze.build_exe)
    commands["build_exe"] = type("build_exe", (_BuildWithOps, apps_command), {})
    return cx_Freeze.setup(**{**attributes, "cmdclass": commands})


class _CommandReporter(Reporter):
    def __init__(self, command: Any) -> None:
        self._command = command

    def note(self, message: str) -> None:
        self._command.announce(f"freeze-ops: {message}", logging.INFO)

    def warn(self, message: str) -> None:
        self._command.warn(f"freeze-ops: {message}")


class _BuildWithOps:
    """Mixed into the build_exe command."""

    def run(self: Any) -> None:
        executables = self.distribution.executables
        scripts = [Path(executable.main_script).absolute() for executable in executables]
        work = Path(self.build_base, "freeze-ops-cx").absolute()
        try:
            modules = reachable_modules(scripts, [*self.includes, *self.packages], excluded=self.excludes)
            reporter = _CommandReporter(self)
            plan = plan_freeze(FreezeRequest(scripts, modules, work, excluded=list(self.excludes)), reporter)
            if plan.pack:
                _extend_options(self, plan, modules_to_follow(plan))
                for executable, script in zip(executables, scripts, strict=True):
                    _start_runtime_first(executable, plan.start_code('sys.prefix, "lib"', script.name), work)
            super().run()  # type: ignore[misc]
            bundle = Path(self.build_exe)
            named = [bundle / target for _, target in process_path_specs(self.include_files)]
            complete_folder(plan, bundle, bundle / "lib", named)
        except FreezeOpsError as error:
            raise SystemExit(f"error: freeze-ops: {error}") from None


def _extend_options(command: Any, plan: Plan, inventory: Inventory) -> None:
    modules = list(inventory.modules)
    on_disk = {place.partition("/")[0] for place in inventory.files}
    if "torch" in plan.app.packages:  # it imports much of itself by name, and reads its own source
        modules += [name for name in package_modules("torch") if not name.startswith("torch.testing._internal")]
        on_disk.add("torch")
        # cx_Freeze follows imports by recursion, and torch's go deeper than Python's default allows.
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 10_000))

    command.path = [*(command.path or sys.path), *map(str, sorted(plan.code.roots))]
    command.excludes += inventory.modules_left_out()
    excluded = tuple(f"{name}." for name in command.excludes)
    for name in sorted(modules):
        if not f"{name}.".startswith(excluded):
            command.includes.append(name)

    # A package with sources or data files beside its code cannot be in the zip file.
    on_disk &= plan.app.packages
    command.zip_include_packages = [name for name in command.zip_include_packages if name not in on_disk]
    command.zip_exclude_packages = [*command.zip_exclude_packages, *sorted(on_disk)]

    if plan.settings.include_files:
        # Files beside the script are found from its __file__, which must not lead into a zip file.
        command.no_compress = True
        command.zip_filename = None

    if plan.request.scripts[-1].name in inventory.files:  # linecache finds a relative file name along sys.path
        command.replace_paths = [*command.replace_paths, ("*", "")]
    # cx_Freeze leaves out whatever is in /usr/lib, and a bare machine need not have these.
    for name in inventory.files.keys() & shared_libraries.CPP_RUNTIME:
        command.bin_includes.append(f"{name}*")


def _start_runtime_first(executable: Any, start_code: str, work: Path) -> None:
    init_script = work / f"{executable.init_module_name}.py"
    wrapper = _RUN_WRAPPER.format(start_code=start_code)
    write_atomically(init_script, Path(executable.init_script).read_bytes() + wrapper.encode())
    executable.init_script = init_script
