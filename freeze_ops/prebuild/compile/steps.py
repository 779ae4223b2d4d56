"""One run of a compiler or linker, described without any path of this machine.

A step runs in an empty workspace, where links with fixed names lead to the sources, to site-packages
and to Python's headers. So its cache key, ccache's, and every __FILE__ in the binary are the same
wherever the project and the venv are, and no odd character in those paths reaches a tool.
A folder that no link can lead to, as on FAT and network drives, goes by its own path.
"""

from __future__ import annotations

import os
import re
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
        """Return an argument with each path in it as that is seen from the workspace. A macro's text stays."""
        if word.startswith(("-D", "/D")):
            return word
        option = flags.leading_option(word, flags.PATH_OPTIONS)
        path = word.removeprefix(option)
        if self.relative_path(path) != path:
            return option + self.relative_path(path)
        for name, folder in self._spellings:  # as in -Wl,--version-script=PATH
            if folder in word:
                word = re.sub(rf"(?<=[=,@]){re.escape(folder)}(?=/|$)", name, word)
        return word

    def relative_path(self, path: str) -> str:
        for name, folder in self._spellings:
            if path == folder or path.startswith((folder + os.sep, folder + "/")):
                return name + path.removeprefix(folder).replace(os.sep, "/")
        return path

    def absolute(self, name: str) -> str:
        """Undo `relative_path`."""
        first, slash, rest = name.partition("/")
        for link, folder in self.folders:
            if link == first:
                return f"{folder}{slash}{rest}"
        return name

    def absolute_question(self, question: str) -> str:
        """Do the same for the path in one of the questions of facts.py."""
        kind, _, name = question.partition(" ")
        return f"{kind} {self.absolute(name)}"

    @cached_property
    def _spellings(self) -> list[tuple[str, str]]:
        """Each link with its folder as given and as resolved. A folder comes before any that holds it."""
        spellings = []
        for name, folder in sorted(self.folders, key=lambda link: -len(str(link[1]))):
            spellings += [(name, str(folder)), (name, folder.as_posix()), (name, os.path.realpath(folder))]
        return list(dict.fromkeys(spellings))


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
    # For a compile, the arguments that only preprocess its source, if its compiler can.
    preprocessing: tuple[str, ...] = ()

    @property
    def op_name(self) -> str:
        return self.label.partition(" ")[0]

    @property
    def is_link(self) -> bool:
        return bool(self.objects)

    @property
    def command(self) -> list[str]:
        return [*self.launcher, *self.program, *self.arguments]

    @cached_property
    def key(self) -> str:
        """Its name in the cache. The facts that it rests on are checked beside this."""
        objects = [(each.name, each.sha256) for each in self.objects]
        return key_of("step", self.versions, self.arguments, self.generated, objects)
