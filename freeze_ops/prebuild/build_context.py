"""A Context together with an Integration for each library, which is what a whole build needs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from ..config import Settings
from ..errors import BuildError
from ..installed import Package, own_folder
from ..pack import BuiltFor
from ..record import Evidence
from ..reporter import Reporter
from ..runtime import adapters
from .context import Context
from .integration import Integration
from .probe import run_probe
from .wants import IN_LAST_PREBUILD, Want, with_stated_provider

_NAMES_PROBE = own_folder() / "installed/names.py"


class BuildContext(Context):
    def __init__(
        self,
        settings: Settings,
        reporter: Reporter,
        integrations: Sequence[type[Integration]],
        ask_torch_flags: Callable[[Context], dict[str, Any]],
    ) -> None:
        super().__init__(settings, reporter, ask_torch_flags)
        self.integrations = [integration(self) for integration in integrations]

    @cached_property
    def built_for(self) -> BuiltFor:
        """This platform and Python, and the version of each integration's library that is installed."""
        versions = []
        for integration in self.integrations:
            package = integration.library and integration.library.find()
            if package and package.version:
                versions.append((package.library.name, package.version))
        return BuiltFor(self.platform.system, self.platform.machine, self.python_tag, tuple(versions))

    @cached_property
    def adapters_off(self) -> dict[str, str]:
        """The adapters that cannot patch their library, with why. Only a release that we have not run is asked."""
        off = {}
        for name, package in self._newer_packages().items():
            adapter = adapters.find(name)
            assert adapter is not None
            depends_on = [package.folder, package.version_text]
            missing = run_probe(self.cache, name, _NAMES_PROBE, adapter.private_names, depends_on)
            if missing:
                off[name] = (
                    f"{package.library.name} {package.version} has changed {', '.join(missing[:3])}, "
                    f"so freeze-ops cannot answer {adapter.title or name}'s loads"
                )
        return off

    def warn_of_newer_libraries(self) -> None:
        """Say once of each library that it is newer than freeze-ops has been run with, and what is off."""
        packages = self._newer_packages()
        for package in dict.fromkeys(packages.values()):
            reasons = [why for name, why in self.adapters_off.items() if packages[name] == package]
            outcome = "; ".join(reasons) + ". That is off." if reasons else "All that it patches is still there."
            self.reporter.warn(f"freeze-ops has not been run with {package.library.name} {package.version}. {outcome}")

    def check_adapters(self, needed: Iterable[str]) -> None:
        """Raise BuildError if one of these adapters is off."""
        for name in sorted(self.adapters_off.keys() & needed):
            raise BuildError(
                f"{self.adapters_off[name]}, and this app needs that.\nInstall an older one, or upgrade freeze-ops."
            )

    def _newer_packages(self) -> dict[str, Package]:
        """Return, by its adapter's name, each installed library that is newer than that has been run with."""
        packages = {}
        for integration in self.integrations:
            library = integration.patched_library or integration.library
            package = library and library.find()
            if package and package.is_newer_than_run and integration.name in adapters.ADAPTERS:
                packages[integration.name] = package
        return packages


def stated_wants(context: BuildContext, evidence: Evidence) -> list[Want]:
    """Return what the settings, the last prebuild and the trace record ask for.

    Where two ask for one op, the earlier gives the reason.
    """
    settings = context.settings
    wants = []
    for name in settings.ops or ():
        wants.append(Want(name, "named in ops"))
    for extension in settings.extensions:
        wants.append(Want(f"project:{extension.name}", "declared"))
    for name in settings.last_prebuild_ops:
        wants.append(Want(name, IN_LAST_PREBUILD))
    for name in evidence.ops:
        wants.append(Want(with_stated_provider(name, settings), "traced"))
    for integration in context.integrations:
        wants += integration.stated_wants(evidence)
    return wants
