"""Showing an app's code to each integration."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..integrations import App, AppFindings, Module, integrations_of, libraries
from ..prebuild import BuildContext
from ..record import Evidence
from .modules import is_own_module

# These mention the loaders and compilers without using them for an app.
_BUILD_TOOLS = ("functorch", "torchgen", "freeze_ops", "setuptools", "PyInstaller")


def describe_app(root: Path, scripts: Sequence[Path], modules: Mapping[str, Path], evidence: Evidence) -> App:
    """Sort the modules that a freezer collects into the app's own and its libraries'."""
    not_scanned = {*_BUILD_TOOLS, *(library.name for library in libraries())}
    app = App(root, list(scripts), evidence)
    for name, path in modules.items():
        module = Module(name, path)
        app.packages.add(module.package)
        if path.suffix != ".py" or module.package in sys.stdlib_module_names:
            continue
        if is_own_module(name, path):
            app.own_modules.append(module)
        elif module.package not in not_scanned:
            app.library_modules.append(module)
    return app


def scan_app(context: BuildContext, app: App) -> AppFindings:
    """Return what the integrations find in an app's code."""
    findings = AppFindings()
    for integration in integrations_of(context):
        integration.scan(app, findings)
    return findings
