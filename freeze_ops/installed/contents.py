"""All that is installed, by pip or by conda: what each distribution requires, and which files are its own."""

from __future__ import annotations

import csv
import json
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .distributions import every_distribution, is_editable, usual_name
from .folders import site_folders

# Starts the name of a conda package, which may differ from that of the distribution in it.
CONDA = "conda "


class Need(NamedTuple):
    """A distribution's usual name, and one of its extras or ""."""

    name: str
    extra: str = ""


class Contents:
    """The environment's distributions, by their usual names."""

    def __init__(self) -> None:
        # Each one's files. One that is developed in place has none, since those are somebody's own code.
        self.files: dict[str, list[str]] = {}
        self.sizes: dict[str, int] = defaultdict(int)
        self._sites = tuple(f"{site}{os.sep}" for site in site_folders())
        self._metadata: dict[str, Any] = {}
        self._conda_depends: dict[str, list[str]] = {}
        # Of each file, and of each folder in a package.
        self._owners: dict[str, tuple[str, ...]] = {}
        for distribution in every_distribution():
            self._add_distribution(distribution)
        for listing in sorted(Path(sys.base_prefix).glob("conda-meta/*.json")):
            self._add_conda_package(json.loads(listing.read_bytes()))

    def owners_of(self, path: Path | str) -> tuple[str, ...]:
        """Return the distributions that have a file or a folder. What none lists belongs to those of its folder."""
        name = str(path)
        while name not in self._owners and name.startswith(self._sites):
            name = os.path.dirname(name)
        return self._owners.get(name, ())

    def place_of(self, path: str) -> str:
        """Return a path relative to the folder of packages that it is in, or ""."""
        for site in reversed(self._sites):  # the longest first
            if path.startswith(site):
                return path.removeprefix(site).replace(os.sep, "/")
        return ""

    def needs_of(self, need: Need) -> list[Need]:
        """Return what a distribution requires on this machine, and its twins."""
        if need.name in self._metadata:
            needs = parse_needs(self._metadata[need.name].requires or (), need.extra)
        else:
            needs = list(map(Need, self._conda_depends[need.name]))
        return [each for each in (*needs, *map(Need, self.twins_of(need.name))) if each.name in self.files]

    def twins_of(self, name: str) -> list[str]:
        """Return the conda package that holds a distribution, or the distributions that a conda package holds."""
        twins: set[str] = set()
        for file in self.files[name] if self._conda_depends else ():
            if file.endswith(("METADATA", "PKG-INFO")):
                twins.update(self._owners[file])
        return sorted(twins - {name})

    def _add_distribution(self, distribution: Any) -> None:
        folder = os.path.abspath(getattr(distribution, "_path", ""))  # it has no public name for its folder
        name = usual_name(os.path.splitext(os.path.basename(folder))[0].partition("-")[0])
        self._metadata.setdefault(name, distribution)
        self.files.setdefault(name, [])
        if folder.startswith(self._sites) and not is_editable(distribution):
            self._add_files(name, _files_of(distribution, folder))

    def _add_conda_package(self, package: dict[str, Any]) -> None:
        name = CONDA + package["name"]
        self.files[name] = []
        # Python depends on Tk and much else, for parts of its standard library that bring what they need themselves.
        depends = () if package["name"] == "python" else package.get("depends", ())
        self._conda_depends[name] = [CONDA + re.split(r"[\s=<>]", line)[0] for line in depends]
        sizes = {row["_path"]: row.get("size_in_bytes", 0) for row in package.get("paths_data", {}).get("paths", ())}
        files = [(os.path.join(sys.base_prefix, file), sizes.get(file, 0)) for file in package.get("files", ())]
        self._add_files(name, files)

    def _add_files(self, name: str, files: Iterable[tuple[str, int]]) -> None:
        for file, size in files:
            if "__pycache__" in file:
                continue
            path = os.path.normpath(file)
            self.files[name].append(path)
            self.sizes[name] += size
            while name not in self._owners.get(path, ()):
                self._owners[path] = (*self._owners.get(path, ()), name)
                if os.path.dirname(path).startswith(self._sites):
                    path = os.path.dirname(path)


def parse_needs(lines: Iterable[str], extra: str = "") -> list[Need]:
    """Return what the requirements among these lines ask for on this machine."""
    # Not at the top, since every traced process imports this file, and its imports would count as the app's.
    from packaging.requirements import InvalidRequirement, Requirement

    needs = []
    for line in lines:
        try:
            requirement = Requirement(line)
        except InvalidRequirement:  # such as a path, whose distribution has no name until it is built
            continue
        if requirement.marker is None or requirement.marker.evaluate({"extra": extra}):
            needs += [Need(usual_name(requirement.name), each) for each in ("", *sorted(requirement.extras))]
    return needs


def _files_of(distribution: Any, folder: str) -> Iterator[tuple[str, int]]:
    site = os.path.dirname(folder)
    record = distribution.read_text("RECORD")
    for place, *rest in filter(None, csv.reader((record or "").splitlines())):
        size = "".join(rest[1:2])
        yield os.path.join(site, place), int(size) if size.isdigit() else 0
    if record is not None:
        return
    # Debian's packages, and old installers, leave only the names of the top-level modules.
    tops = [Path(folder)]
    for module in (distribution.read_text("top_level.txt") or "").split():
        tops += [Path(site, module), *Path(site).glob(f"{module}.*")]
    for top in tops:
        for path in filter(Path.is_file, (top, *top.rglob("*"))):
            yield str(path), path.stat().st_size
