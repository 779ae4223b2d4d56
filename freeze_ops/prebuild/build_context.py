"""A Context together with an Integration for each library, which is what a whole build needs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from ..config import Settings
from ..pack import BuiltFor
from ..record import Evidence
from ..reporter import Reporter
from .context import Context
from .integration import Integration
from .wants import IN_LAST_PREBUILD, Want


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
        wants.append(Want(name, "traced"))
    for integration in context.integrations:
        wants += integration.stated_wants(evidence)
    return wants
