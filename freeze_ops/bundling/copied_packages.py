"""The pass for a freezer that copies the whole folder of each of the app's packages, whatever lies in it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from ..integrations import App, Entry, Kind
from ..reporter import Reporter
from .inventory import Inventory
from .wording import some_of

_CODE = (".py", ".pyc", ".so", ".pyd", ".dll", ".dylib")
_UNREAD = "no traced run read it"


def add_files_of_own_packages(inventory: Inventory, app: App, reporter: Reporter) -> None:
    """List those files, so that the rules on privacy see them. With a record, leave out those that no run used."""
    unread = []
    for place, path in dict(_files_of_own_packages(app)).items():
        if place in inventory.files:
            continue
        inventory.add(Entry(Kind.FILE, place, "the freezer copies its package whole", path))
        if app.evidence.used.modules:
            inventory.drop(place, _UNREAD)
            unread.append(place)
    if unread:
        reporter.warn(
            f"left out {some_of(sorted(unread))}, because {_UNREAD}. Trace a run that reads one that the app needs."
        )


def _files_of_own_packages(app: App) -> Iterator[tuple[str, Path]]:
    folders = {}
    for module in app.own_modules:
        depth = module.place.count("/")
        if depth:
            folders[module.package] = module.path.parents[depth - 1]
    for package, folder in sorted(folders.items()):
        for parent, _, names in os.walk(folder, followlinks=True):
            for name in names:
                path = Path(parent, name)
                if path.is_file() and not name.endswith(_CODE) and ".so." not in name:
                    yield f"{package}/{path.relative_to(folder).as_posix()}", path
