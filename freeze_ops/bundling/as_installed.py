"""The passes that let code behave in a bundle as it did in the traced runs. runtime/ has their other halves."""

from __future__ import annotations

import ast
import os
from pathlib import Path

from ..config import console_scripts
from ..installed import installed_console_scripts
from ..integrations import App, Entry, Kind, Module
from ..record import Usage
from ..reporter import Reporter
from ..runtime import SITE_FOLDER, commands
from ..toolchain import this_platform
from .inventory import Inventory
from .locator import Locator

_REWRITTEN = "an import hook rewrites it"


def add_children(inventory: Inventory, app: App, locator: Locator, reporter: Reporter) -> dict[str, str]:
    """Add the scripts that child Pythons ran. Return each command, with its "module:function" if it has one."""
    children = dict.fromkeys(app.evidence.used.commands, "")
    for command in children:
        kind, _, target = command.partition(" ")
        if kind == commands.SCRIPT:
            for path in locator.paths(target)[:1]:
                if path not in app.scripts:
                    inventory.add(Entry(Kind.FILE, target, "a child Python ran it", path))
        elif kind == commands.PROGRAM and not target.startswith("python"):
            function = (installed_console_scripts() | console_scripts(app.root)).get(target, "")
            children[command] = function.partition("[")[0].replace(" ", "")
            if not function:
                reporter.warn(f"the app starts {target}, which is no console script here, so the bundle lacks it.")
    return children


def add_zip_files(inventory: Inventory, used: Usage, locator: Locator) -> None:
    for place in used.zip_files:
        for path in locator.paths(place)[:1]:
            inventory.add(Entry(Kind.FILE, place, "a traced run imported modules from it", path))


def add_rewritten_modules(inventory: Inventory, app: App) -> None:
    """Add the text of the modules that an import hook rewrites."""
    for module in (*app.own_modules, *app.library_modules):
        if module.name in app.evidence.used.rewritten:
            inventory.add(Entry(Kind.FILE, module.place, _REWRITTEN, module.path))


def keep_hooked_modules_as_text(inventory: Inventory, used: Usage) -> None:
    """Take those out of the freezer's archive, where no hook would see them.

    A hook covers a package, so the modules beside them that no run imported go the same way.
    """
    packages = {name.rpartition(".")[0] for name in used.rewritten} - {""}
    imported = set(used.modules)
    for name, entry in list(inventory.modules.items()):
        if entry.path is None or entry.path.suffix != ".py":
            continue
        place = Module(name, entry.path).place
        is_beside = name not in imported and name.rpartition(".")[0] in packages
        if (is_beside or name in used.rewritten) and place not in inventory.left_out:
            inventory.add(Entry(Kind.FILE, place, _REWRITTEN, entry.path))
            del inventory.modules[name]


def modules_that_ask_if_installed(app: App) -> list[Module]:
    """Return the traced modules that look for "site-packages" in a path, and name their own."""
    imported = set(app.evidence.used.modules) if this_platform().has_symlinks else set()
    return [module for module in app.library_modules if module.name in imported and _asks_if_installed(module)]


def _asks_if_installed(module: Module) -> bool:
    if b"site-packages" not in module.text or b"__file__" not in module.text:  # far quicker than parsing
        return False
    for node in module.nodes:
        if not isinstance(node, ast.Compare) or not isinstance(node.ops[0], ast.In | ast.NotIn):
            continue
        if isinstance(node.left, ast.Constant) and "site-packages" in str(node.left.value):
            return True
    return False


def link_from_site_folder(inventory: Inventory, places: list[str]) -> None:
    """Give the modules at these places a second one under site-packages, with links to all that lies on the way."""
    folders = {folder.as_posix() for place in places for folder in Path(place).parents[:-1]}
    children = set()
    for entry in inventory.on_disk() if folders else ():
        for path in (Path(entry.name), *Path(entry.name).parents):
            if path.parent.as_posix() in folders:
                children.add(path.as_posix())
    reason = "a module looks for site-packages in its own path"
    for place in children.intersection(places):  # a link would lead its own path out again
        inventory.add(Entry(Kind.FILE, f"{SITE_FOLDER}/{place}", reason, inventory.files[place].path))
    for place in children.difference(folders, places):
        target = os.path.relpath(place, os.path.dirname(f"{SITE_FOLDER}/{place}"))
        inventory.add(Entry(Kind.LINK, f"{SITE_FOLDER}/{place}", reason, Path(target)))
