"""Keeping pytest out of the bundle of an app whose test suite is one of its runs.

A freezer would find it through the helpers that many libraries have for their own tests.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..config import Settings
from ..installed import package_modules
from ..integrations import Entry, Kind
from ..record import Usage
from .inventory import Inventory
from .modules import follow_own_imports

_PACKAGES = ("pytest", "_pytest")


def unused_runner(settings: Settings, scripts: Sequence[Path], used: Usage) -> Sequence[str]:
    """Return its top-level packages, unless the app has a use for it too."""
    if not any(run.is_test_suite for run in settings.runs):
        return ()
    _, imported = follow_own_imports(scripts)
    if not imported.union(used.found_modules).isdisjoint(_PACKAGES):
        return ()
    return _PACKAGES


def drop_test_runner(inventory: Inventory, settings: Settings, scripts: Sequence[Path], used: Usage) -> None:
    for package in unused_runner(settings, scripts, used):
        for name, path in package_modules(package).items():
            inventory.drop_module(Entry(Kind.MODULE, name, "", path), "only the test suite runs it")
