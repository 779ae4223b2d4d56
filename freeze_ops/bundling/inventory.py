"""The one list of what a bundle holds and why, and of what was left out and why."""

from __future__ import annotations

import fnmatch
import os
import posixpath
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ..installed import metadata_files, version_of
from ..integrations import Entry, Kind, entries_of


class LeftOut(NamedTuple):
    entry: Entry
    reason: str


class Inventory:
    def __init__(self) -> None:
        # The modules, and the modules and packages that are there as text too, by name.
        self.modules: dict[str, Entry] = {}
        self.sources: dict[str, Entry] = {}
        # Everything else, by place.
        self.files: dict[str, Entry] = {}
        # By place, and for a module by name.
        self.left_out: dict[str, LeftOut] = {}

    def add(self, entry: Entry) -> None:
        """Add an entry, in the place of one of the same name unless that one's kind or claim holds over it."""
        if entry.kind is Kind.MODULE:
            self.modules[entry.name] = entry
        elif entry.kind is Kind.SOURCE:
            self.sources[entry.name] = entry
        elif entry.kind is Kind.METADATA:
            if version_of(entry.name):  # it is installed
                self.add_all(entries_of(Kind.FILE, metadata_files(entry.name), entry.reason))
        else:
            earlier = self.files.get(entry.name, entry)
            stronger = entry if (entry.kind, entry.claim) >= (earlier.kind, earlier.claim) else earlier
            self.files[entry.name] = stronger._replace(claim=max(entry.claim, earlier.claim))

    def add_all(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.add(entry)

    def drop(self, place: str, reason: str) -> None:
        self.left_out[place] = LeftOut(self.files.pop(place), reason)

    def drop_module(self, entry: Entry, reason: str) -> None:
        """Leave a module out, even if the freezer finds it."""
        self.modules.pop(entry.name, None)
        self.left_out[entry.name] = LeftOut(entry, reason)

    def drop_dead_links(self) -> None:
        """Drop each link that leads to what was left out."""
        targets = {link.name: self.target_of(link.name) for link in self.of(Kind.LINK)}
        for place, target in targets.items():
            if target in self.left_out and target not in self.files:
                self.drop(place, "it leads to what was left out")

    def target_of(self, place: str) -> str:
        """Return the place that a link leads to in the end. For anything else that is its own."""
        passed = set()
        while place in self.files and self.files[place].kind is Kind.LINK and place not in passed:
            passed.add(place)
            target = Path(self.files[place].path or "").as_posix()
            place = posixpath.normpath(posixpath.join(posixpath.dirname(place), target))
        return place

    def modules_left_out(self) -> list[str]:
        return [name for name, each in self.left_out.items() if each.entry.kind is Kind.MODULE]

    def on_disk(self) -> list[Entry]:
        """Return the entries that a freezer is to make a file or a link of."""
        return [entry for entry in self.files.values() if entry.kind not in (Kind.FOLDER, Kind.NAME_ONLY)]

    def of(self, *kinds: Kind) -> list[Entry]:
        """Return the files of these kinds."""
        return [entry for entry in self.files.values() if entry.kind in kinds]

    def paths_of(self, *kinds: Kind) -> dict[str, Path]:
        """Return where the files of these kinds are on this machine, by place."""
        return {entry.name: entry.path for entry in self.of(*kinds) if entry.path is not None}


def is_metadata(place: str) -> bool:
    return place.partition("/")[0].endswith((".dist-info", ".egg-info"))


def matches_any(place: str, patterns: Iterable[str]) -> bool:
    """Return whether a place in a bundle matches a pattern, in which * covers slashes too."""
    with_slashes = place.replace(os.sep, "/")
    return any(fnmatch.fnmatchcase(with_slashes, pattern) for pattern in patterns)
