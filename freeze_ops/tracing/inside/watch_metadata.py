"""Noting the distributions whose metadata or entry points the app asks for.

Their files say too little: a search for one group of entry points reads those of everything that is installed.
"""

from __future__ import annotations

import functools
from typing import Any

from ...runtime import imports
from ..events import EntryPointSelected, MetadataRead
from ..journal import Journal


def watch_metadata(journal: Journal) -> None:
    for name in ("importlib.metadata", "importlib_metadata"):
        imports.after(name, functools.partial(_watch_importlib, journal))
    imports.after("pkg_resources", functools.partial(_watch_pkg_resources, journal))


def _watch_importlib(journal: Journal, metadata: Any) -> None:
    real_discover = metadata.Distribution.discover.__func__
    real_select = metadata.EntryPoints.select

    def discover(cls: Any, /, **kwargs: Any) -> Any:
        name = kwargs.get("name") or getattr(kwargs.get("context"), "name", None)
        if isinstance(name, str):
            journal.add(MetadataRead(name))
        return real_discover(cls, **kwargs)

    def note_entry_points(entry_points: Any) -> Any:
        for entry_point in entry_points or ():
            journal.add(EntryPointSelected(entry_point.value.partition(":")[0].strip()))
            name = entry_point.dist and entry_point.dist.name
            if name:
                journal.add(MetadataRead(name))
        return entry_points

    def select(self: Any, **wanted: Any) -> Any:
        selected = real_select(self, **wanted)
        # Programs are not plug-ins: listing them would bring every tool that is installed.
        if wanted and wanted.get("group") not in ("console_scripts", "gui_scripts"):
            note_entry_points(selected)
        return selected

    metadata.Distribution.discover = classmethod(discover)
    metadata.EntryPoints.select = select

    groups = getattr(metadata, "SelectableGroups", None)  # up to Python 3.11, entry_points() is a dict too
    if groups is not None:
        real_get, real_getitem = groups.get, groups.__getitem__
        groups.get = lambda self, *args: note_entry_points(real_get(self, *args))
        groups.__getitem__ = lambda self, name: note_entry_points(real_getitem(self, name))


def _watch_pkg_resources(journal: Journal, pkg_resources: Any) -> None:
    real_find = pkg_resources.WorkingSet.find

    def find(self: Any, requirement: Any) -> Any:
        journal.add(MetadataRead(requirement.key))
        return real_find(self, requirement)

    pkg_resources.WorkingSet.find = find
