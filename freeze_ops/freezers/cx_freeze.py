"""A drop-in for ``cx_Freeze.setup``."""

from __future__ import annotations

import logging
import sys
from pathlib import Path
from typing import Any

import cx_Freeze
from cx_Freeze.common import process_path_specs

from ..bundling import Entry, Kind, Plan, plan_freeze, reachable_modules
from ..errors import FreezeOpsError
from ..files import remove_file, write_atomically
from ..installed import package_modules
from ..reporter import Reporter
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
            plan = plan_freeze(scripts, modules, work, reporter, excluded=self.excludes, copies_packages=True)
            if plan.pack:
                _extend_options(self, plan)
                for executable, script in zip(executables, scripts, strict=True):
                    _start_runtime_first(executable, plan.start_code('sys.prefix, "lib"', script.name), work)
            super().run()  # type: ignore[misc]
            _remove_what_stays_behind(self, plan)
            complete_folder(plan, modules, Path(self.build_exe), Path(self.build_exe, "lib"))
        except FreezeOpsError as error:
            raise SystemExit(f"error: freeze-ops: {error}") from None


def _extend_options(command: Any, plan: Plan) -> None:
    inventory = plan.inventory
    if "torch" in plan.packages:
        _take_all_of_torch(plan)

    command.path = [*(command.path or sys.path), *map(str, sorted(plan.search_path))]
    command.excludes += inventory.modules_left_out()
    excluded = tuple(f"{name}." for name in command.excludes)
    for name in sorted(inventory.modules):
        if not f"{name}.".startswith(excluded):
            command.includes.append(name)

    # A package with sources or data files beside its code cannot be in the zip file.
    on_disk = {name.partition(".")[0] for name in inventory.sources}
    on_disk.update(place.partition("/")[0] for place in inventory.files)
    on_disk &= plan.packages
    command.zip_include_packages = [name for name in command.zip_include_packages if name not in on_disk]
    command.zip_exclude_packages = [*command.zip_exclude_packages, *sorted(on_disk)]

    if plan.settings.include_files:
        # Files beside the script are found from its __file__, which must not lead into a zip file.
        command.no_compress = True
        command.zip_filename = None

    if plan.script.name in inventory.files:  # linecache finds a relative file name along sys.path
        command.replace_paths = [*command.replace_paths, ("*", "")]
    # cx_Freeze leaves out whatever is in /usr/lib, and a bare machine need not have these.
    for name in inventory.paths_of(Kind.SYSTEM_LIBRARY):
        command.bin_includes.append(f"{name}*")


def _remove_what_stays_behind(command: Any, plan: Plan) -> None:
    """cx_Freeze copies all that lies in a package's folder. What its own `include_files` names may stay."""
    bundle = Path(command.build_exe)
    named = [bundle / target for _, target in process_path_specs(command.include_files)]
    left_out = [each.entry for each in plan.inventory.left_out.values() if each.entry.kind is not Kind.MODULE]
    for entry in (*left_out, *plan.inventory.of(Kind.NAME_ONLY)):
        copy = bundle / "lib" / entry.name
        if entry.path is None or any(map(copy.is_relative_to, named)):
            continue
        copies = [copy]
        # It also copies the file that a link leads to, from anywhere, to beside the link.
        brought = entry.path.resolve().name
        if copy.is_symlink() and not entry.path.with_name(brought).exists():
            copies.append(copy.with_name(brought))
        for path in copies:
            if path.is_file() or path.is_symlink():
                remove_file(path, bundle)


def _take_all_of_torch(plan: Plan) -> None:
    """Do what PyInstaller's own hook does."""
    for name, path in package_modules("torch").items():
        if not name.startswith("torch.testing._internal"):
            plan.inventory.add(Entry(Kind.MODULE, name, "torch imports much of itself by name", path))
    plan.inventory.add(Entry(Kind.SOURCE, "torch", "torch reads its own source"))
    # cx_Freeze follows imports by recursion, and torch's go deeper than Python's default allows.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 10_000))


def _start_runtime_first(executable: Any, start_code: str, work: Path) -> None:
    init_script = work / f"{executable.init_module_name}.py"
    wrapper = _RUN_WRAPPER.format(start_code=start_code)
    write_atomically(init_script, Path(executable.init_script).read_bytes() + wrapper.encode())
    executable.init_script = init_script
