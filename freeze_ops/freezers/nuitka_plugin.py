"""The plug-in for ``nuitka --user-plugin="$(freeze-ops path nuitka)"``. Nuitka loads it by path."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from nuitka.options import Options
from nuitka.plugins import PluginBase

from freeze_ops.errors import FreezeOpsError
from freeze_ops.freezers.folder import complete_folder
from freeze_ops.freezers.modules import reachable_modules
from freeze_ops.freezers.plan import Plan, plan_freeze
from freeze_ops.reporter import Reporter

# The adapters read these packages' frames and source, which compiling to C would take away.
_BYTECODE = ("freeze_ops", "deepspeed", "triton")


class _Announcer(Reporter):
    def __init__(self, plugin: Any) -> None:
        self._plugin = plugin

    def note(self, message: str) -> None:
        self._plugin.info(message)

    def warn(self, message: str) -> None:
        self._plugin.warning(message)


class FreezeOpsPlugin(PluginBase.NuitkaPluginBase):  # type: ignore[misc]
    plugin_name = "freeze-ops"
    plugin_desc = "Bundle precompiled ops, and answer the libraries' loaders from them."

    @cached_property
    def _scripts(self) -> list[Path]:
        paths = (Path(name).absolute() for name in Options.getMainEntryPointFilenames())
        return [path / "__main__.py" if path.is_dir() else path for path in paths]

    @cached_property
    def _modules(self) -> dict[str, Path]:
        return reachable_modules(self._scripts)

    @cached_property
    def _plan(self) -> Plan:
        if not Options.isStandaloneMode():
            self.sysexit("freeze-ops needs --mode=standalone or --mode=onefile.")
        work = Path(Options.getOutputDir(), "build", f"freeze-ops-{self._scripts[-1].stem}").absolute()
        try:
            return plan_freeze(self._scripts, self._modules, work, _Announcer(self))
        except FreezeOpsError as error:
            self.sysexit(str(error))
            raise

    @cached_property
    def _needed(self) -> set[str]:
        """Less what the user keeps Nuitka away from, as when torch is copied in whole."""
        avoided = tuple(f"{name}." for name in Options.getShallFollowInNoCase())
        return {name for name in self._plan.needs.modules if not f"{name}.".startswith(avoided)}

    def createPreModuleLoadCode(self, module: Any) -> tuple[str, str] | None:
        if not module.isMainModule() or self._plan.built is None:
            return None
        return "import freeze_ops.runtime\n" + self._plan.start_code("sys.prefix", compiled=True), "freeze-ops"

    def getImplicitImports(self, module: Any) -> Iterator[str]:
        # As the script's own imports, since Nuitka's rules keep torch and DeepSpeed from bringing some in.
        if module.isMainModule():
            yield from sorted(self._needed)

    def decideCompilation(self, module_name: Any) -> str | None:
        package = str(module_name).partition(".")[0]
        return "bytecode" if self._plan.built and package in (*_BYTECODE, *self._plan.needs.sources) else None

    def onStandaloneDistributionFinished(self, dist_dir: str) -> None:
        try:
            complete_folder(self._plan, self._modules, Path(dist_dir), Path(dist_dir))
        except FreezeOpsError as error:
            self.sysexit(str(error))
