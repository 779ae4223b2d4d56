"""Paths as a record writes them, so that it works in another checkout and another venv.

The part that belongs to this machine becomes {project}, {packages}, {toolkit}, {prefix} or {generated}. In
text that only looks like one of those, {brace} stands for the opening brace.
"""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from ..errors import BuildError
from ..installed import package_folders, site_folders

# The folder, within a compile's workspace, that holds the files that the app generated.
GENERATED = "_gen"
GENERATED_PLACEHOLDER = "{generated}"

_PLACEHOLDER = re.compile(
    r"\{(?P<fixed>project|toolkit|generated|prefix)\}"
    r"|\{packages\}/(?P<package>[\w.+-]+)(?P<child>(?:/[^/,\"{]+)?)"
    r"|\{(?P<plain>packages|brace)\}"
)
_LOOKS_LIKE_PLACEHOLDER = re.compile(r"\{(?=(project|toolkit|generated|prefix|packages|brace)\})")


class PortablePaths:
    """Translates between this machine's paths and a record's."""

    def __init__(self, project: Path, toolkit: Path | None, package_homes: tuple[Path, ...] = ()) -> None:
        """`package_homes` hold packages that are installed in place, outside site-packages."""
        prefix = Path(sys.prefix)
        self._fixed_folders = {
            "project": project,
            "prefix": prefix,
            "toolkit": toolkit or Path("cuda"),
            "generated": Path(GENERATED),
        }
        # The first of these that holds a path names it. So a venv inside the project is not the
        # project's, but a package that is developed there is.
        self._homes: list[tuple[str, Path]] = []
        for site in site_folders():
            self._add_home("packages", site)
        if prefix.is_relative_to(project):
            self._add_home("prefix", prefix)
        self._add_home("project", project)
        for home in package_homes:
            self._add_home("packages", home)
        if toolkit:
            self._add_home("toolkit", toolkit)
        self._add_home("prefix", prefix)

    def shorten(self, text: str) -> str:
        """Return a path, or a flag that holds one, with a placeholder for this machine's part of it."""
        for name, folder in self._homes:
            pattern = rf"(^|^-[IL]|^-isystem|[=,\"]){re.escape(str(folder))}(?=$|[/\\\"])([^,\"]*)"
            match = re.search(pattern, text)
            if match:
                before = text[: match.start()] + match[1]
                rest_of_path = match[2].replace(os.sep, "/")
                return _escaped(before) + "{" + name + "}" + _escaped(rest_of_path + text[match.end() :])
        return _escaped(text)

    def is_known(self, text: str) -> bool:
        """Return whether `shorten` finds one of this machine's folders in a text."""
        return self.shorten(text) != _escaped(text)

    def expand(self, text: str) -> str:
        """Undo `shorten`, with the folders of this machine."""
        return _PLACEHOLDER.sub(self._folder_for, text)

    def home_of(self, path: Path) -> Path:
        """Return the folder that a source's path should be taken as relative to."""
        for _, folder in self._homes:
            if path.is_relative_to(folder):
                return folder
        return path.parent

    def _add_home(self, name: str, folder: Path) -> None:
        if str(folder) not in (os.sep, "/usr"):  # these hold the system's files too
            self._homes.append((name, folder))

    def _folder_for(self, placeholder: re.Match[str]) -> str:
        if placeholder["plain"]:
            return "{" if placeholder["plain"] == "brace" else str(site_folders()[0])
        if placeholder["fixed"]:
            return str(self._fixed_folders[placeholder["fixed"]])
        package, child = placeholder["package"], placeholder["child"]
        folders = package_folders(package)
        for site in site_folders():
            folders.append(site / package)
        # Several distributions can share a namespace package, so the next part of the path decides.
        for wanted in (child, ""):
            for folder in folders:
                if os.path.exists(f"{folder}{wanted}"):
                    return f"{folder}{child}"
        raise BuildError(
            f"the trace record needs the package {package}, which is not installed.\n"
            "Install it, or run `freeze-ops trace --fresh` on the app."
        )


def _escaped(text: str) -> str:
    return _LOOKS_LIKE_PLACEHOLDER.sub("{brace}", text)
