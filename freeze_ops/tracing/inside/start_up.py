"""Leaving out what Python imports as it starts, for the author's sitecustomize, usercustomize or debugger.

That is not the app's, unless the app goes on to import it too.
"""

from __future__ import annotations

import builtins
import functools
import importlib
import os
import sys
from collections.abc import Callable
from typing import Any

from ...runtime import callers, patch_function
from ..events import Imported, PathEvent
from ..journal import Journal


def hold_back_start_up(journal: Journal) -> None:
    """Call this last, so that it holds back only what comes after our own sitecustomize."""
    site = sys.modules["site"].__spec__
    starting = True

    def is_holding() -> bool:
        nonlocal starting
        if starting and not getattr(site, "_initializing", False):
            starting = False
            _release_what_may_be_the_apps(journal)
        return starting

    journal.is_holding = is_holding


def _release_what_may_be_the_apps(journal: Journal) -> None:
    packages = {event.name.partition(".")[0] for event in journal.held if isinstance(event, Imported)}
    for package in packages & sys.stdlib_module_names:
        _release(journal, package)
    not_the_apps = packages - sys.stdlib_module_names
    held = not_the_apps - {"sitecustomize", "usercustomize"}
    if not held:
        return

    def watched(function: Callable[..., Any]) -> Callable[..., Any]:
        """A module that is loaded already is not searched for, so only the call to import it can be seen."""

        @functools.wraps(function)
        def import_and_note(name: str, *args: Any, **kwargs: Any) -> Any:
            package = name.partition(".")[0]
            if package in held and callers.calling_package() not in not_the_apps:
                held.discard(package)
                _release(journal, package)
            return function(name, *args, **kwargs)

        return import_and_note

    patch_function(builtins, "__import__", watched(builtins.__import__))
    patch_function(importlib, "import_module", watched(importlib.import_module))


def _release(journal: Journal, package: str) -> None:
    """Write down a package's modules, and what was done with the files in its folder."""
    folders = []
    for event in list(journal.held):
        if isinstance(event, Imported) and event.name.partition(".")[0] == package:
            journal.add(event)
            if event.path.endswith("__init__.py"):
                folders.append(os.path.dirname(event.path) + os.sep)
    for event in list(journal.held):
        if isinstance(event, PathEvent) and event.path.startswith(tuple(folders)):
            journal.add(event)
