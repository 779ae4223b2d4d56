"""The plug-in for ``nuitka --user-plugin="$(freeze-ops path nuitka)"``.

Nuitka loads it by path, so its imports are absolute.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from nuitka.importing import Importing
from nuitka.options import Options
from nuitka.plugins import PluginBase

from freeze_ops.bundling import Claim, FreezeRequest, Inventory, Plan, modules_to_follow, plan_freeze, reachable_modules
from freeze_ops.errors import FreezeOpsError
from freeze_ops.freezers.folder import complete_folder
from freeze_ops.integrations import integration_classes
from freeze_ops.reporter import Reporter


class _PluginReporter(Reporter):
    def __init__(self, plugin: Any) -> None:
        self._plugin = plugin

    def note(self, message: str) -> None:
        self._plugin.info(message)

    def warn(self, message: str) -> None:
        self._plugin.warning(message)


class FreezeOpsPlugin(PluginBase.NuitkaPluginBase):  # type: ignore[misc]
    plugin_name = "freeze-ops"
    plugin_desc = "Bundle precompiled ops, and answer the libraries' loaders from them."

    def onModuleDiscovered(self, module: Any) -> None:
        """Add the app's own folders before the script's imports are looked up, since Nuitka remembers a miss."""
        if not module.isMainModule():
            return
        for folder in sorted(self._plan.code.roots):
            Importing.addMainScriptDirectory(str(folder))

    def createPreModuleLoadCode(self, module: Any) -> tuple[str, str] | None:
        """Start the runtime before the script."""
        if not module.isMainModule() or self._plan.pack is None:
            return None
        code = "import freeze_ops.runtime\n"
        code += f"for name in {self._dropped_imports()!a}: __import__(name)\n"
        code += self._plan.start_code("sys.prefix", more="compiled=True")
        return code, "freeze-ops"

    def getImplicitImports(self, module: Any) -> Iterator[str]:
        """Name the plan's modules as the script's own imports, since Nuitka's rules keep some libraries' out."""
        if not module.isMainModule():
            return
        # The user may keep Nuitka away from a package, as when torch is copied in whole.
        avoided = tuple(f"{name}." for name in Options.getShallFollowInNoCase())
        for name in sorted(self._draft.modules):
            if not f"{name}.".startswith(avoided):
                yield name

    def onModuleEncounter(self, using_module_name: Any, module_name: Any, *_: Any, **__: Any) -> Any:
        """Keep out the modules that are private, and those that are loaded from their text."""
        if str(module_name) in (*self._draft.modules_left_out(), *self._plan.used.rewritten):
            return False, "freeze-ops leaves it out"
        return None

    def decideCompilation(self, module_name: Any) -> str | None:
        """Keep as bytecode the packages whose frames or source are read as the app runs."""
        package = str(module_name).partition(".")[0]
        integrations = [each.name for each in integration_classes() if each.is_kept_as_bytecode]
        if package in ("freeze_ops", *integrations, *self._plan.findings.sources):
            return "bytecode"
        stem = str(module_name).replace(".", "/")
        for place in (f"{stem}.py", f"{stem}/__init__.py"):
            entry = self._draft.files.get(place)
            if entry is not None and entry.claim >= Claim.USED:
                return "bytecode"
        return None

    def onStandaloneDistributionFinished(self, dist_dir: str) -> None:
        """Add the pack and the plan's files."""
        try:
            complete_folder(self._plan, Path(dist_dir), Path(dist_dir))
        except FreezeOpsError as error:
            self.sysexit(str(error))

    def _dropped_imports(self) -> list[str]:
        """Return the traced submodules whose import statements Nuitka leaves out.

        It takes `import importlib.metadata` to do nothing, and `importlib` then has no such attribute.
        """
        from nuitka import HardImportRegistry  # which cannot be imported until Nuitka has read its options

        names = []
        for name in sorted(self._draft.modules):
            package, _, submodule = name.partition(".")
            if submodule and package in sys.stdlib_module_names and HardImportRegistry.isHardModule(name):
                names.append(name)
        return names

    @cached_property
    def _scripts(self) -> list[Path]:
        scripts = []
        for name in Options.getMainEntryPointFilenames():
            path = Path(name).absolute()
            if path.is_dir():
                path /= "__main__.py"
            scripts.append(path)
        return scripts

    @cached_property
    def _draft(self) -> Inventory:
        return modules_to_follow(self._plan)

    @cached_property
    def _plan(self) -> Plan:
        if not Options.isStandaloneMode():
            self.sysexit("freeze-ops needs --mode=standalone or --mode=onefile.")
        work = Path(Options.getOutputDir(), "build", f"freeze-ops-{self._scripts[-1].stem}").absolute()
        try:
            return plan_freeze(
                FreezeRequest(self._scripts, reachable_modules(self._scripts), work), _PluginReporter(self)
            )
        except FreezeOpsError as error:
            self.sysexit(str(error))
            raise
