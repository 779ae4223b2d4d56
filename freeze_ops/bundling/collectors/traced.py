"""Collecting what the traced runs used among the packages and the app's code."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from ...integrations import Claim, Entry, Kind, Module
from ...private import is_ignored_by_git
from ...record import AND_BELOW
from ...runtime import commands
from ..import_scan import module_at
from ..inventory import Inventory
from ..own_packages import UNTRACKED
from ..plan import Plan

_LISTED = "a traced run listed its folder"


def modules(plan: Plan, inventory: Inventory) -> Iterator[Entry]:
    # A package that a run only asked about is no more there than in a clean install, once distributions are pruned.
    reasons = dict.fromkeys(plan.used.probed if plan.is_searched else (), "a traced run asked whether it exists")
    reasons |= dict.fromkeys(plan.used.modules, "a traced run imported it")
    for name, reason in reasons.items():
        path = plan.code.locator.module(name)
        if path is not None:
            yield Entry(Kind.MODULE, name, reason, path)
        if path is not None and path.is_dir() and plan.has_real_files:  # a namespace package, whose members may all go
            yield Entry(Kind.FOLDER, name.replace(".", "/"), reason, path)


def files(plan: Plan, inventory: Inventory) -> Iterator[Entry]:
    used = plan.used
    kinds = (
        (used.read, Kind.FILE, "a traced run read it", Claim.USED),
        (used.zip_files, Kind.FILE, "a traced run imported modules from it", Claim.USED),
        (used.libraries, Kind.OPENED_LIBRARY, "a traced run opened it", Claim.USED),
        (used.tested, Kind.FILE, "a traced run looked for it", Claim.LOOKED_AT),
    )
    for places, kind, reason, claim in kinds:
        for place in places:
            for path in plan.code.locator.paths(place)[:1]:
                yield Entry(Kind.FOLDER if path.is_dir() else kind, place, reason, path, claim)
    for listed in (*used.listed, *used.searched):
        place = listed.removesuffix(AND_BELOW)
        for folder in filter(Path.is_dir, plan.code.locator.paths(place)):
            yield from _listed(place, folder, plan, is_deep=listed.endswith(AND_BELOW))


def texts_that_run(plan: Plan, inventory: Inventory) -> Iterator[Entry]:
    """Yield the scripts that child Pythons ran, and the text of the modules that an import hook rewrites.

    A hook covers a package, so the modules beside those that no run imported go the same way.
    """
    for command in plan.used.commands:
        kind, _, place = command.partition(" ")
        for path in plan.code.locator.paths(place)[:1] if kind == commands.SCRIPT else ():
            if path not in plan.app.scripts:
                yield Entry(Kind.FILE, place, "a child Python ran it", path)

    packages = {name.rpartition(".")[0] for name in plan.used.rewritten} - {""}
    imported = set(plan.used.modules)
    for name, path in plan.code.modules.items():
        is_beside = name not in imported and name.rpartition(".")[0] in packages
        if is_beside or name in plan.used.rewritten:
            yield Entry(Kind.FILE, Module(name, path).place, "an import hook rewrites it", path)


def _listed(place: str, folder: Path, plan: Plan, *, is_deep: bool) -> Iterator[Entry]:
    """Yield a listed folder and those in it. Of a library's, yield the files too, which it may have fetched itself."""
    yield Entry(Kind.FOLDER, place, "a traced run listed it", folder, Claim.LOOKED_AT)
    is_librarys = place.partition("/")[0] not in plan.code.modules and plan.owners.of(folder).is_installed
    for child in sorted(folder.iterdir()):
        if child.name.startswith(".") or child.name == "__pycache__":
            continue
        if child.is_dir() and is_deep and not child.is_symlink():
            yield from _listed(f"{place}/{child.name}", child, plan, is_deep=True)
        elif child.is_dir() or (is_librarys and child.is_file()):
            kind = Kind.FOLDER if child.is_dir() else Kind.FILE
            yield Entry(kind, f"{place}/{child.name}", _LISTED, child, Claim.SPARE)
        if module_at(f"{place}/{child.name}") and child.is_file():
            yield from _listed_module(f"{place}/{child.name}", child, plan, is_librarys=is_librarys)


def _listed_module(place: str, path: Path, plan: Plan, *, is_librarys: bool) -> Iterator[Entry]:
    """Yield a module that a run may go on to import, unless it ships anyway."""
    own_file = plan.code.package_files.get(place)
    # The files of a folder that stays behind have no item of their own.
    is_untracked = not is_librarys and (own_file is None or own_file.why_left == UNTRACKED)
    if is_untracked:
        yield Entry(Kind.FILE, place, _LISTED, path, Claim.LOOKED_AT)
    # Bytecode has all the values of a module that git ignores.
    if (is_untracked and not is_ignored_by_git(path)) or (is_librarys and not plan.has_real_files):
        yield Entry(Kind.MODULE, module_at(place), _LISTED, path, Claim.SPARE if is_untracked else Claim.USED)
