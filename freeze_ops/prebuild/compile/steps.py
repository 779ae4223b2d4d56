"""One run of a compiler or linker, described without any path of this machine.

A step runs in an empty workspace, where links with fixed names lead to the sources, to site-packages
and to Python's headers. So its cache key, ccache's, and every __FILE__ in the binary are the same
wherever the project and the venv are, and no odd character in those paths reaches a tool.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ...cache import key_of
from ...pack import flags

SOURCE_LINK = "_src"
SITE_LINK = "_site"
PYTHON_LINK = "_python"


@dataclass(frozen=True)
class Links:
    """The links in a workspace, as (name, the folder that it leads to)."""

    folders: tuple[tuple[str, Path], ...]

    def relative(self, word: str) -> str:
        """Return a path, or an option with a path attached, as it is seen from the workspace."""
        option = flags.leading_option(word, flags.INCLUDE_OPTIONS + flags.LIBRARY_OPTIONS)
        path = word.removeprefix(option)
        for name, folder in self._spellings:
            if path == folder or path.startswith((folder + os.sep, folder + "/")):
                return option + name + path.removeprefix(folder).replace(os.sep, "/")
        return word

    def absolute(self, name: str) -> str:
        """Undo `relative`, for a path."""
        first, slash, rest = name.partition("/")
        for link, folder in self.folders:
            if link == first:
                return f"{folder}{slash}{rest}"
        return name

    @cached_property
    def _spellings(self) -> list[tuple[str, str]]:
        """Each link with its folder as given and as resolved. A folder comes before any that holds it."""
        spellings = []
        for name, folder in sorted(self.folders, key=lambda link: -len(str(link[1]))):
            spellings += [(name, str(folder)), (name, os.path.realpath(folder))]
        return spellings


class ObjectFile(NamedTuple):
    """An input of a link."""

    # In the workspace.
    name: str
    path: Path
    sha256: str


@dataclass(frozen=True)
class Step:
    label: str = field(compare=False)
    program: tuple[str, ...]
    arguments: tuple[str, ...]
    output: str
    links: Links
    # The compiler's identity and the versions of Python, torch and the sources' package.
    versions: str
    launcher: tuple[str, ...] = ()
    generated: tuple[tuple[str, str], ...] = ()
    objects: tuple[ObjectFile, ...] = ()

    @property
    def is_link(self) -> bool:
        return bool(self.objects)

    @property
    def command(self) -> list[str]:
        return [*self.launcher, *self.program, *self.arguments]

    @cached_property
    def key(self) -> str:
        """Its name in the cache. The files that it reads are checked beside this."""
        objects = [(each.name, each.sha256) for each in self.objects]
        return key_of(self.versions, self.arguments, self.generated, objects)
