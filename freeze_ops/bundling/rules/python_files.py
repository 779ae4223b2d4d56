"""The rules for Python's own files: bytecode, and the line that stands in for the text of the author's source."""

from __future__ import annotations

import ast
import importlib.util
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from ...cache import Cache
from ...errors import BuildError
from ...files import write_if_changed
from ...installed import Owner
from ...integrations import Claim, Entry, Kind, Module
from ...pack import digests
from ...runtime import SITE_FOLDER
from ..bytecode import bytecode_of
from ..inventory import Inventory, link_to
from ..plan import Plan

WITHHELD = "it stands in for the text of the author's source"
_PYTHON_SUFFIXES = (".py", ".pyw", ".pyi")
_SOURCE_SUFFIXES = (*_PYTHON_SUFFIXES, ".ipynb", ".pyx", ".pxd", ".pxi", *digests.SOURCE_AND_HEADER_SUFFIXES)
_ADVICE = "For its author: trace a run that reads it, or name it in include-files."


def is_source(place: str) -> bool:
    return place.endswith(_SOURCE_SUFFIXES)


def bytecode(plan: Plan, inventory: Inventory) -> Iterator[Entry]:
    """Put bytecode beside each module that the app is known to import, and each that a run loaded by its path."""
    modules = {entry.path: entry for entry in inventory.modules.values()}
    for entry in inventory.of(Kind.FILE) if plan.has_real_files else ():
        if entry.path is None or not entry.name.endswith(".py"):
            continue
        module = modules.get(entry.path)
        if module is None and entry.claim is not Claim.USED:
            continue
        is_own = plan.owners.of(entry.path).owner is Owner.APP
        cache = plan.request.work / "bytecode" if is_own else Cache().folder / "bytecode"  # which may be shared
        compiled = bytecode_of(entry.replacement or entry.path, entry.name, plan.request.optimize, cache)
        if compiled is not None:
            name = posixpath.basename(importlib.util.cache_from_source(posixpath.basename(entry.name), optimization=""))
            place = posixpath.join(posixpath.dirname(entry.name), "__pycache__", name)
            yield entry._replace(name=place, reason=(module or entry).reason, replacement=compiled)
        elif is_own and module is not None and module.name in plan.used.modules and entry.claim < Claim.USED:
            raise BuildError(f"{entry.path} is not valid Python, and the app imports it.\nMend it.")


def stand_ins(plan: Plan, inventory: Inventory) -> Iterator[Entry]:
    """Put one line in the place of each of the author's sources that no run read. It fails if it is run or compiled."""
    for entry in inventory.of(Kind.FILE):
        if entry.claim >= Claim.USED or not (is_source(entry.name) or entry.path is None):
            continue
        if entry.path is None or not _is_published(entry.path, plan):
            stand_in = plan.request.work / "stand-ins" / entry.name
            write_if_changed(stand_in, _line_for(entry.name).encode())
            yield entry._replace(path=entry.path or stand_in, replacement=stand_in, reason=WITHHELD)


def seeming_installed(plan: Plan, inventory: Inventory) -> Iterator[Entry]:
    """Give each module that looks for "site-packages" in its own path, as Streamlit's does, a place that has that.

    Its package is imported from there, through links to all that lies on the way.
    """
    if not plan.has_real_files or not plan.context.platform.has_symlinks:
        return
    imported = set(plan.used.modules)
    modules = [module for module in plan.app.library_modules if module.name in imported and _asks_if_installed(module)]
    places = {module.place for module in modules}
    folders = {folder.as_posix() for place in places for folder in Path(place).parents[:-1]}
    children = set()
    for place in inventory.files if folders else ():
        while place and posixpath.dirname(place) not in folders:
            place = posixpath.dirname(place)
        children.add(place)
    reason = "a module looks for site-packages in its own path"
    for place in sorted(children - folders - {""}):
        if place in places:  # a link would lead its own path out again
            yield inventory.files[place]._replace(name=f"{SITE_FOLDER}/{place}", reason=reason)
        else:
            yield link_to(place, f"{SITE_FOLDER}/{place}", reason)


def _is_published(path: Path, plan: Plan) -> bool:
    ownership = plan.owners.of(path)
    return ownership.owner is Owner.FREEZE_OPS or (ownership.is_installed and ownership.owner is not Owner.APP)


def _line_for(place: str) -> str:
    name = re.sub(r"\W", "_", place, flags=re.ASCII)
    if place.endswith(_PYTHON_SUFFIXES):
        # This parses and does not compile. So `inspect` finds no class in it and raises OSError, as for no file at all.
        return f"from __future__ import the_text_of_{name}_which_this_app_lacks  # {_ADVICE}\n"
    return f"{digests.STAND_IN_START}{name}. {_ADVICE}\n"


def _asks_if_installed(module: Module) -> bool:
    if b"site-packages" not in module.text or b"__file__" not in module.text:  # far quicker than parsing
        return False
    for node in module.nodes:
        if not isinstance(node, ast.Compare) or not isinstance(node.ops[0], ast.In | ast.NotIn):
            continue
        if isinstance(node.left, ast.Constant) and "site-packages" in str(node.left.value):
            return True
    return False
