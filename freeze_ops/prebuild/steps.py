"""One run of a compiler or linker, described without any path of this machine.

A step runs in an empty workspace, where links with fixed names lead to the sources, to site-packages
and to Python's headers. So its cache key, ccache's, and every __FILE__ in the binary are the same
wherever the project and the venv are, and no odd character in those paths reaches a tool.
"""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from ..cache import key_of
from ..record import GENERATED

SOURCE_LINK, SITE_LINK, PYTHON_LINK = "_src", "_site", "_python"
# The versions in a step's key stand for these, and the key holds the generated files' text.
_COVERED = tuple(f"{name}/" for name in (f"{SITE_LINK}/torch", f"{SITE_LINK}/nvidia", PYTHON_LINK, GENERATED))


@dataclass(frozen=True)
class Links:
    folders: tuple[tuple[str, Path], ...]

    def relative(self, word: str) -> str:
        """A path, or an option with a path attached, as seen from the workspace."""
        option = next((o for o in ("-isystem", "-I", "-L", "/LIBPATH:") if word.startswith(o)), "")
        path = word[len(option) :]
        for name, folder in sorted(self.folders, key=lambda pair: -len(str(pair[1]))):
            for spelling in (str(folder), os.path.realpath(folder)) if os.path.isabs(path) else ():
                if path == spelling or path.startswith((spelling + os.sep, spelling + "/")):
                    return option + name + path[len(spelling) :].replace(os.sep, "/")
        return word

    def absolute(self, name: str) -> str:
        first, slash, rest = name.partition("/")
        return next((f"{folder}{slash}{rest}" for link, folder in self.folders if link == first), name)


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
    # For a link: (name in the workspace, file, its digest).
    objects: tuple[tuple[str, Path, str], ...] = ()

    @property
    def key(self) -> str:
        objects = [(name, digest) for name, _, digest in self.objects]
        return key_of(self.versions, self.arguments, self.generated, objects)

    def watched(self, names: list[str]) -> tuple[list[str], list[str]]:
        """Of the files that the step read: those whose content matters, and the files that would be
        found instead of them if they came to exist."""
        folders = [word[2:] for word in self.arguments if word.startswith("-I") and not word[2:].startswith(GENERATED)]
        objects = {name for name, _, _ in self.objects}
        tidy = (re.sub(rf"^(\./)?({GENERATED}/\.\./)?", "", self.links.relative(name)) for name in names)
        read = [name for name in dict.fromkeys(tidy) if not name.startswith(_COVERED) and name not in objects]
        earlier = [os.path.dirname(name) for name in read[:1]] + folders
        shadows = [
            f"{other}{name[len(folder) :]}"
            for name in read
            for index, folder in enumerate(folders)
            if name.startswith(folder + "/")
            for other in earlier[: index + 1]
        ]
        return read, [name for name in dict.fromkeys(shadows) if name not in read]
