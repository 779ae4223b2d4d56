"""The rules that keep what is the author's out of a bundle, unless the app needs it or a setting names it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from ... import private
from ...installed import Owner
from ...integrations import Claim, Entry, Kind, Module
from ...runtime import HOME_FOLDER, MODELS_FOLDER
from ..inventory import Inventory, LeftOut, is_metadata
from ..own_packages import UNTRACKED
from ..plan import Plan
from .python_files import is_source

_IGNORED = "git ignores it, and only its owner can read it"
_OUTPUT = "it is a run's output, or lies in a folder that a run makes"
_ADVICE = "If the app cannot do without one, name it in include-files."
_NOT_THE_AUTHORS = (Owner.STANDARD_LIBRARY, Owner.SYSTEM, Owner.FREEZE_OPS)


def private_things(plan: Plan, inventory: Inventory) -> Iterator[LeftOut]:
    named = {entry.path for entry in inventory.files.values() if entry.claim is Claim.NAMED}
    imported = set()
    for name in plan.code.imported & inventory.modules.keys():
        path = plan.code.modules[name]
        # A module's bytecode has all its values, so one of local settings is as secret as its text.
        if path not in named and path not in plan.app.scripts and _is_ignored_and_unshared(plan, path):
            yield LeftOut(inventory.modules[name], _IGNORED)
            yield from (LeftOut(entry, _IGNORED) for entry in inventory.files.values() if entry.path == path)
        else:
            imported.add(path)

    unimported = {entry.path: entry for entry in inventory.modules.values() if entry.claim is Claim.SPARE}
    for entry in inventory.of(Kind.FILE, Kind.OPENED_LIBRARY, Kind.FOLDER):
        if entry.path is None or entry.path in imported or not _may_be_the_authors(plan, entry, entry.path):
            continue
        reason, advice = _why_private(plan, entry, entry.path)
        if reason:
            yield LeftOut(entry, reason, advice)
        if reason and entry.path in unimported:
            yield LeftOut(unimported[entry.path], reason)


def not_in_a_wheel(plan: Plan, inventory: Inventory) -> Iterator[LeftOut]:
    """Drop what lies in the app's packages and no wheel of them would have, unless the app uses it."""
    code = plan.code
    imported = {Module(name, code.modules[name]).place for name in code.imported}
    for entry in inventory.of(Kind.FILE, Kind.FOLDER) if plan.has_whole_packages else ():
        if entry.path is None or not Claim.LINKED < entry.claim < Claim.USED or entry.name in imported:
            continue
        ownership = plan.owners.of(entry.path)
        if ownership.owner is not Owner.APP or not ownership.is_in_package or is_metadata(entry.name):
            continue
        file = code.package_files.get(entry.name)
        if entry.kind is Kind.FOLDER:
            why_left = file.why_left if file is not None and entry.claim is Claim.SPARE else ""
        else:
            why_left = UNTRACKED if file is None else file.why_left
        # An app may go another way if what it looks for is not there. But a look does not bring what git ignores.
        if why_left and entry.claim is Claim.LOOKED_AT:
            is_harmless = is_source(entry.name) or not private.is_ignored_by_git(entry.path)
            why_left = "" if is_harmless else "git ignores it, and a run only looked for it"
        if why_left:
            yield LeftOut(entry, why_left, _ADVICE)


def _may_be_the_authors(plan: Plan, entry: Entry, path: Path) -> bool:
    """Return False for what a publisher, the system or we have provided."""
    if is_metadata(entry.name) or entry.name.startswith(MODELS_FOLDER) or path.is_relative_to(plan.request.work.parent):
        return False
    if entry.name.startswith(HOME_FOLDER):
        return True
    ownership = plan.owners.of(path)
    if ownership.owner in (Owner.DISTRIBUTION, Owner.ENVIRONMENT):
        return not plan.owners.contents.listers_of(path)
    return ownership.owner not in _NOT_THE_AUTHORS


def _why_private(plan: Plan, entry: Entry, path: Path) -> tuple[str, str]:
    """Return why a file stays behind, and any advice. Its own name in a setting brings any file but a hub's token."""
    if entry.name.startswith(HOME_FOLDER) and private.is_hub_token(entry.name, path):
        return "it holds a token", ""
    if entry.claim is Claim.NAMED:
        return "", ""
    ownership = plan.owners.of(path)
    is_in_named_folder = entry.claim is Claim.IN_NAMED_FOLDER
    # A package's own dot files are no secret by that alone.
    is_dot_file = private.is_dot_file(entry.name) and ownership.owner is not Owner.DISTRIBUTION
    if is_dot_file and not is_in_named_folder:
        return "it is a dot file", ""
    if private.looks_like_a_credential(entry.name, path):
        return "it looks like a key or a credential", ""
    if private.looks_like_a_backup(entry.name):
        return "it looks like a backup", ""
    if entry.claim is not Claim.SPARE and _is_ignored_and_unshared(plan, path):  # git tracks each spare one
        return _IGNORED, ""
    if Owner.INPUT in (ownership.owner, plan.owners.of(path.resolve()).owner):
        return "it is a run's input", ""
    if is_in_named_folder:
        return "", ""
    if ownership.owner is Owner.OUTPUT or _was_written(entry.name, plan):
        return _OUTPUT, _ADVICE
    is_inside = any(path.resolve().is_relative_to(top.resolve()) for top in (ownership.root, plan.settings.folder))
    if ownership.owner is Owner.APP and ownership.place and not is_inside:
        return "it is a link that leads out of the project", _ADVICE
    return "", ""


def _is_ignored_and_unshared(plan: Plan, path: Path) -> bool:
    """The mode of an installed file comes from a umask, and git ignores an environment whole."""
    return not plan.owners.of(path).is_installed and private.is_ignored_and_unshared(path)


def _was_written(place: str, plan: Plan) -> bool:
    folders = [f"{folder.as_posix()}/" for folder in Path(place).parents]
    return any(each in plan.used.written for each in (place, *folders))
