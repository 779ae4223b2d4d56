"""Switching PyInstaller's search off, where the bundle's packages are known without it.

It then reads no module for its imports, and runs no hook but the author's. What its options and those hooks name is
still in its graph, and so they keep their effect.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from PyInstaller.building import build_main
from PyInstaller.depend import analysis as graphs

from ...bundling import OwnCode, Selection
from ...config import traced_evidence
from ...installed import Owner, data_folder
from .analysis_inputs import is_authors, scripts_of, settings_of

# Tcl's scripts are in no package, and only this module's hook knows where they are.
_TK = "_tkinter"
# PyInstaller provides this module to an app with a splash screen.
_SPLASH = "pyi_splash"

# What puts PyInstaller back as it was. A spec file's analyses run one after another.
_undoing: list[Callable[[], None]] = []


def is_on(analysis: Any) -> bool:
    return "freeze_ops_hooks" in vars(analysis)


def skip_base_modules() -> None:
    """Spare the search that PyInstaller does before any hook can stop it. The one module left leads to our hook."""
    graphs.PY3_BASE_MODULES = {"keyword"}


def switch_on(analysis: Any, graph: Any) -> None:
    real_load = graphs.PyiModuleGraph._load_module

    def load_unread(graph: Any, name: str, path: str, loader: Any) -> tuple[Any, None]:
        """Return a module's node, and no code for PyInstaller to read."""
        node, _ = real_load(
            graph, name, path, _NoSource(loader.name, path) if type(loader) is SourceFileLoader else loader
        )
        return node, None

    _replace(graphs.PyiModuleGraph, "_load_module", load_unread)
    _replace(build_main, "find_binary_dependencies", lambda *_, **__: [])

    _replace(build_main, "scan_code_for_ctypes", lambda _: [])
    # The author's hooks, by module.
    analysis.freeze_ops_hooks = {}
    for name, hook in list(graph._hooks.items()):
        if is_authors(os.path.abspath(hook.hook_filename)) and Path(hook.hook_filename).parent != data_folder("hooks"):
            analysis.freeze_ops_hooks[name] = hook
        elif name not in ("keyword", _TK):
            del graph._hooks[name]


def switch_off() -> None:
    while _undoing:
        _undoing.pop()()
    graphs._cached_module_graph_ = None  # or the next analysis would start from modules that were not read


def modules_with_hooks(analysis: Any) -> list[str]:
    """Return the modules that the bundle will have and whose hooks must run. No search has led to them."""
    settings = settings_of(analysis)
    used = traced_evidence(settings).used
    code = OwnCode(settings, scripts_of(analysis), used, analysis.hiddenimports, analysis.excludes, is_whole=True)
    imported = {
        name.partition(".")[0] for name in (*used.modules, *code.foreign_imports, *code.modules, *settings.keep)
    }
    names = [_SPLASH] if imported.isdisjoint(["tkinter", "turtle", _TK]) else [_SPLASH, _TK]
    if not analysis.freeze_ops_hooks:
        return names

    hidden = {name: code.locator.module(name) or Path() for name in analysis.hiddenimports}
    held = {*code.modules, *Selection(settings, code, hidden, is_whole=True).modules()}
    for name, hook in analysis.freeze_ops_hooks.items():
        path = code.locator.module(name)
        if name in held or (path is not None and code.owners.of(path).owner is Owner.STANDARD_LIBRARY):
            names.append(name)
            # Those are left out unless something else imports them.
            unwanted = [each for each in hook.excludedimports if each not in (*used.modules, *code.foreign_imports)]
            analysis.excludes = [*analysis.excludes, *unwanted]
    return names


def _replace(owner: Any, name: str, function: Callable[..., Any]) -> None:
    original = getattr(owner, name)
    _undoing.append(lambda: setattr(owner, name, original))
    setattr(owner, name, function)


class _NoSource(SourceFileLoader):
    def get_source(self, fullname: str) -> str:
        return ""
