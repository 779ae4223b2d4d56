"""All that the build side knows about each library, and the table of them."""

from __future__ import annotations

import functools
import importlib

from ..config import Settings
from ..installed import Library, version_of
from ..pack import Op
from ..prebuild import BuildContext
from ..reporter import Reporter
from .app import MAIN, App, AppFindings, Claim, Entry, Kind, Module, entries_of
from .base import PROVING_VARIABLE, AppIntegration
from .torch import ask_flags

__all__ = [
    "MAIN",
    "PROVING_VARIABLE",
    "App",
    "AppFindings",
    "AppIntegration",
    "Claim",
    "Entry",
    "Kind",
    "Module",
    "entries_of",
    "integration_classes",
    "integrations_of",
    "is_optional",
    "libraries",
    "open_context",
    "requirements_for",
]

# The table of integrations: each one's module here, and its class. A library comes before those that it imports.
INTEGRATIONS = {
    "project": "ProjectIntegration",
    "deepspeed": "DeepSpeedIntegration",
    "builtin": "BuiltinIntegration",
    "torch": "TorchIntegration",
    "triton": "TritonIntegration",
    "inductor": "InductorIntegration",
}


@functools.cache
def integration_classes() -> list[type[AppIntegration]]:
    """Import the classes in the table."""
    classes = []
    for module, class_name in INTEGRATIONS.items():
        classes.append(getattr(importlib.import_module(f"{__name__}.{module}"), class_name))
    return classes


def open_context(settings: Settings, reporter: Reporter) -> BuildContext:
    """Return the BuildContext for one build, with every integration in it."""
    return BuildContext(settings, reporter, integration_classes(), ask_flags)


def integrations_of(context: BuildContext) -> list[AppIntegration]:
    """Return the integrations of a context that `open_context` made."""
    return [integration for integration in context.integrations if isinstance(integration, AppIntegration)]


def is_optional(op: Op) -> bool:
    """Return whether an op's library does without it on a machine that cannot run it."""
    return any(each.name == op.provider and op.name in each.optional_ops for each in integration_classes())


def libraries() -> list[Library]:
    """Return the libraries that have an integration, whether or not they are installed."""
    return [integration.library for integration in integration_classes() if integration.library]


def requirements_for(settings: Settings) -> list[str]:
    """Return what another environment needs besides torch, so that these settings mean the same ops there."""
    requirements = []
    for integration in integration_classes():
        if integration.library is None or not integration.is_installed_apart:
            continue
        name = integration.library.name
        version = version_of(name)
        if version:
            requirements.append(f"{name}=={version}")
        elif any(op.startswith(f"{integration.name}:") for op in settings.ops or ()):
            requirements.append(name)
    return requirements
