"""The pass that keeps what is the author's out of a bundle, unless the app needs it or a setting names it."""

from __future__ import annotations

import fnmatch
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .. import private
from ..config import Settings
from ..installed import UNLISTED, origins_of, own_folder
from ..integrations import App, Claim, Entry, Kind
from ..reporter import Reporter
from .inventory import Inventory, is_metadata
from .locator import Locator
from .wording import some_of


class _File(NamedTuple):
    """A file of the author's that something would put in the bundle."""

    place: str
    path: Path
    # Whether it is the text or the binary of one of the app's modules.
    is_module: bool


class _Project:
    """What the rules need to know."""

    def __init__(self, settings: Settings, app: App) -> None:
        self._folder = settings.folder
        self._written = set(app.evidence.used.written)
        self._inputs: set[Path] = set()
        self._outputs: list[str] = []
        for run in settings.runs:
            self._inputs.update((settings.folder / name).resolve() for name in run.inputs)
            self._outputs += [Path(name).as_posix() for name in run.outputs]

    def is_input(self, file: _File) -> bool:
        spellings = {file.path.resolve(), file.path.parent.resolve() / file.path.name}
        return not file.is_module and any(not self._inputs.isdisjoint((path, *path.parents)) for path in spellings)

    def is_output(self, file: _File) -> bool:
        if file.is_module:
            return False
        folders = [f"{folder.as_posix()}/" for folder in Path(file.place).parents]
        if not self._written.isdisjoint([file.place, *folders]):
            return True
        name = Path(os.path.relpath(file.path, self._folder)).as_posix()
        return any(fnmatch.fnmatchcase(name, each) or name.startswith(f"{each}/") for each in self._outputs)

    def leads_out(self, file: _File) -> bool:
        """Return whether a link leads out of the project and its package, as to the home folder."""
        root = file.path.parents[min(file.place.count("/"), len(file.path.parents) - 1)]
        return not any(file.path.resolve().is_relative_to(folder.resolve()) for folder in (root, self._folder))


class _Rule(NamedTuple):
    reason: str
    applies: Callable[[_Project, _File], bool]
    # Whether such a file may well be the app's own, so that its author is told how to bundle it.
    is_advised: bool = False
    # The weakest claim that lets such a file in.
    gives_way_to: Claim = Claim.NAMED


_FOLDER = Claim.IN_NAMED_FOLDER
_IGNORED = "git ignores it, and only its owner can read it"
# The first that applies keeps a file out.
_RULES = (
    _Rule("it is a dot file", lambda _, file: private.is_dot_file(file.place), gives_way_to=_FOLDER),
    _Rule(
        "it looks like a key or a credential", lambda _, file: private.looks_like_a_credential(file.place, file.path)
    ),
    _Rule("it looks like a backup", lambda _, file: private.looks_like_a_backup(file.place)),
    _Rule(_IGNORED, lambda _, file: private.is_ignored_and_unshared(file.path)),
    _Rule("it is a run's input", _Project.is_input),
    _Rule("it is a run's output, or lies in a folder that a run makes", _Project.is_output, True, _FOLDER),
    _Rule("it is a link that leads out of the project", _Project.leads_out, True, _FOLDER),
)
_OUTPUT_RULE = _RULES[-2]


def keep_private_things_out(
    inventory: Inventory, settings: Settings, app: App, locator: Locator, reporter: Reporter
) -> None:
    """Drop what a rule applies to, and of the rest keep only the name of what no run read."""
    project = _Project(settings, app)
    module_files = {module.path for module in app.own_modules}
    dropped: dict[_Rule, list[str]] = {}
    installed_outputs = {}
    for entry in inventory.of(Kind.FILE, Kind.OPENED_LIBRARY, Kind.FOLDER):
        if entry.path is None or is_metadata(entry.name):
            continue
        file = _File(entry.name, entry.path, entry.path in module_files)
        if not locator.is_authors(entry.path):
            if project.is_output(file) and entry.kind is not Kind.FOLDER and entry.claim < _FOLDER:
                installed_outputs[entry.path] = entry.name
            continue
        rule = next((rule for rule in _RULES if entry.claim < rule.gives_way_to and rule.applies(project, file)), None)
        if rule is not None:
            inventory.drop(entry.name, rule.reason)
            dropped.setdefault(rule, []).append(entry.name)
        elif entry.claim is Claim.LOOKED_AT and entry.kind is Kind.FILE:
            inventory.files[entry.name] = entry._replace(kind=Kind.NAME_ONLY)

    origins = origins_of(installed_outputs)
    for path in installed_outputs:
        if origins.get(path, UNLISTED) == UNLISTED:  # a run left it among the environment's files
            inventory.drop(installed_outputs[path], _OUTPUT_RULE.reason)
            dropped.setdefault(_OUTPUT_RULE, []).append(installed_outputs[path])
    for rule, places in dropped.items():
        advice = " If the app cannot do without one, name it in include-files." if rule.is_advised else ""
        reporter.warn(f"left out {some_of(sorted(places))}, because {rule.reason}.{advice}")
    _drop_private_modules(inventory, app, reporter)


def _drop_private_modules(inventory: Inventory, app: App, reporter: Reporter) -> None:
    """A module's bytecode has all its values, so one of local settings is as secret as its text."""
    named = {entry.path for entry in inventory.files.values() if entry.claim is Claim.NAMED}
    for module in app.own_modules:
        is_exempt = module.path in app.scripts or module.path in named or module.path.is_relative_to(own_folder())
        if not is_exempt and private.is_ignored_and_unshared(module.path):
            inventory.drop_module(Entry(Kind.MODULE, module.name, "", module.path), _IGNORED)
            reporter.warn(f"left out the module {module.name}, because {_IGNORED}.")
