"""What each path of a package's own build is: generated, a package's, the project's, or the machine's."""

from __future__ import annotations

import os
import re
import sys
import sysconfig
import tempfile
from pathlib import Path

from ...installed import python_include
from ...pack import is_inside
from ...record import PortablePaths
from ...runtime import replay
from ..inside.surroundings import place_at_home
from ..layout import Layout
from .seen import STDIN, FileState

_TOOLKIT = re.compile(r".*/cuda(-[\d.]+)?(/.*)?")
# How the tempfile module names a file or a folder.
_RANDOM_NAME = re.compile(r"(?=.*[\d_]|tmp)(.*[._-]|tmp)?[a-z0-9_]{8}(\.[\w.-]+)?|tmp[a-z0-9_]{8}.*")


class BuildPaths:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.portable = PortablePaths(layout.project, None)
        self._temporary = Path(tempfile.gettempdir())
        self._cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")

    def place_of(self, path: str) -> str:
        """Return where a file or a folder of a package or of the app would be in a bundle, or ""."""
        ownership = self._layout.owners.of(path)
        if ownership.is_in_package:
            return ownership.place
        if Path(path) in self._layout.own_roots:
            return "."
        return "" if ownership.is_installed else ownership.place

    def root_of(self, path: str) -> Path:
        """Return the folder that a path's place is relative to."""
        return Path(path).parents[self.place_of(path).count("/")]

    def is_scratch(self, path: str) -> bool:
        """Return whether a path is in a temporary folder or a cache, and so is on no other machine."""
        full = Path(path)
        if "__pycache__" in full.parts:
            return True
        ownership = self._layout.owners.of(path)
        if self.place_of(path) or ownership.is_in_project or ownership.is_installed:
            return False
        is_hidden_at_home = Path.home() in full.parents and full.relative_to(Path.home()).parts[0].startswith(".")
        return is_hidden_at_home or full.is_relative_to(self._temporary) or full.is_relative_to(self._cache)

    def is_generated(self, path: str, state: FileState) -> bool:
        return path == STDIN or state.is_new or self.is_scratch(path)

    def is_given_to_every_op(self, folder: str) -> bool:
        """Return whether a folder is Python's own or the CUDA toolkit's, which a build finds on its own machine."""
        pythons = (python_include(), Path(sys.prefix, "include"), Path(sysconfig.get_config_var("LIBDIR") or os.sep))
        is_condas = Path(folder) == pythons[1] and sys.prefix == sys.base_prefix  # conda keeps headers there
        return (Path(folder) in pythons and not is_condas) or self.is_toolkits(folder)

    def is_toolkits(self, path: str) -> bool:
        return bool(_TOOLKIT.fullmatch(path)) and not self.place_of(path)

    def has_random_name(self, path: str) -> bool:
        return bool(_RANDOM_NAME.fullmatch(os.path.basename(path))) and self.is_scratch(path)

    def build_place_of(self, path: str) -> str:
        """Return the file, or the outermost folder that holds no code, by which a bundle knows where a build goes.

        It is "" for a temporary folder that each run makes afresh.
        """
        full, place = Path(path), self.place_of(path)
        if place:
            root, parts = self.root_of(path), place.split("/")
            count = 1
            while count < len(parts) and any(root.joinpath(*parts[:count]).glob("*.py")):
                count += 1
            place = "/".join(parts[:count])
        elif self._cache in full.parents:
            place = f"{replay.HOME}.cache/{full.relative_to(self._cache).parts[0]}"
        elif self._layout.owners.of(full).is_in_project:
            place = full.relative_to(self._layout.project).parts[0]
        elif Path.home() in full.parents:
            place = place_at_home(full)
        elif self._temporary in full.parents:
            top = self._temporary / full.relative_to(self._temporary).parts[0]
            place = "" if self.has_random_name(str(top)) else replay.TEMPORARY + top.name
        return place if is_inside(place) else ""

    def machine_folder_in(self, text: str) -> str:
        """Return a folder that a text names and that only this machine has, or ""."""
        for folder in (self._layout.project, Path(sys.prefix), Path.home(), self._temporary):
            is_systems = len(folder.parts) == 1 or folder == Path("/usr")
            if not is_systems and re.search(rf"(?<![\w/.]){re.escape(str(folder))}/", text):
                return f"{folder}/"
        return ""
