"""Paths as a trace record writes them, so that it works in another checkout and another venv."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from ..errors import BuildError
from .installed import package_folders, site_folders
from .recipe import GENERATED

GENERATED_REFERENCE = "{generated}"
_REFERENCE = re.compile(r"\{(project|toolkit|generated|prefix)\}|\{packages\}/([\w.+-]+)((?:/[^/,\"]+)?)")


class References:
    def __init__(self, project: Path, toolkit: Path | None, package_homes: tuple[Path, ...] = ()) -> None:
        """`package_homes` hold packages that are installed in place, outside site-packages."""
        self._fixed = {"project": project, "prefix": Path(sys.prefix), "toolkit": toolkit or Path("cuda")}
        self._fixed["generated"] = Path(GENERATED)
        # A venv inside the project is not the project's, but a package that is developed there is.
        homes = [("packages", folder) for folder in site_folders()]
        homes += [("prefix", Path(sys.prefix))] if Path(sys.prefix).is_relative_to(project) else []
        homes += [("project", project), *(("packages", folder) for folder in package_homes)]
        homes += [("toolkit", toolkit)] if toolkit else []
        homes += [("prefix", Path(sys.prefix))]
        self._homes = [(name, folder) for name, folder in homes if str(folder) not in (os.sep, "/usr")]

    def shorten(self, text: str) -> str:
        """A path, or a flag that holds one, with this machine's part of it replaced."""
        for name, folder in self._homes:
            pattern = rf"(^|^-[IL]|^-isystem|[=,\"]){re.escape(str(folder))}(?=$|[/\\\"])([^,\"]*)"
            if match := re.search(pattern, text):
                rest = match[2].replace(os.sep, "/")
                return f"{text[: match.start()]}{match[1]}{{{name}}}{rest}{text[match.end() :]}"
        return text

    def expand(self, text: str) -> str:
        return _REFERENCE.sub(self._folder_of, text).replace("{packages}", str(site_folders()[0]))

    def owner(self, path: Path) -> Path:
        """The folder that a source's path should be taken as relative to."""
        homes = [folder for _, folder in self._homes if path.is_relative_to(folder)]
        return homes[0] if homes else path.parent

    def _folder_of(self, match: re.Match[str]) -> str:
        if match[1]:
            return str(self._fixed[match[1]])
        # Several distributions can share a namespace package, so the next part of the path decides.
        folders = [*package_folders(match[2]), *(site / match[2] for site in site_folders())]
        found = [folder for folder in folders if os.path.exists(f"{folder}{match[3]}")]
        found = found or [folder for folder in folders if folder.exists()]
        if not found:
            raise BuildError(
                f"the trace record needs the package {match[2]}, which is not installed.\n"
                "Install it, or run `freeze-ops trace --fresh` on the app."
            )
        return f"{found[0]}{match[3]}"
