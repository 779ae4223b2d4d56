"""A project's own ops, declared under [tool.freeze-ops.extensions]."""

from __future__ import annotations

import glob
import os
import re
from pathlib import Path

from ...config import Extension
from ...errors import SettingsError
from ...pack.digests import SOURCE_SUFFIXES
from ..context import Context
from ..recipe import OpPlan, Recipe
from .spread import spread


class Project:
    name = "project"

    def __init__(self, context: Context) -> None:
        self._context = context
        self._root = context.settings.root
        self._declared = {extension.name: extension for extension in context.settings.extensions}

    def names(self) -> list[str]:
        return list(self._declared)

    def plan(self, name: str) -> OpPlan:
        extension = self._declared[name]
        sources = declared_sources(self._root, extension)
        includes = tuple(str(self._root / folder) for folder in extension.include_dirs)
        if missing := [folder for folder in includes if not os.path.isdir(folder)]:
            raise SettingsError(f"'{name}' has the include folder {missing[0]}, which does not exist.")
        recipe = Recipe(
            name=name,
            root=self._root,
            sources=sources,
            includes=includes,
            cflags=self._rooted(extension.cflags),
            cuda_cflags=self._rooted(extension.cuda_cflags),
            ldflags=self._rooted(extension.ldflags),
            with_cuda=any(source.endswith(".cu") for source in sources),
        )
        return OpPlan(name, self.name, spread(self._context, recipe), extension.is_python_module)

    def _rooted(self, flags: tuple[str, ...]) -> tuple[str, ...]:
        """A relative path in a flag is relative to the project, as every other one is."""

        def rooted(flag: str) -> str:
            match = re.fullmatch(r"(-I|-L|-isystem|)([^-].*)", flag)
            is_path = match is not None and os.path.exists(self._root / match[2])
            return f"{match[1]}{self._root / match[2]}" if match and is_path else flag

        follows = ("", *flags)
        keeps_text = ("-D", "-U", "-l", "-x")
        return tuple(f if before in keeps_text else rooted(f) for before, f in zip(follows, flags, strict=False))


def declared_sources(root: Path, extension: Extension) -> tuple[str, ...]:
    sources: list[str] = []
    for pattern in extension.sources:
        # A file of exactly that name wins over a glob, and Windows users write backslashes.
        spellings = (pattern, pattern.replace("\\", "/"))
        found = [name for name in spellings if os.path.isfile(root / name)][:1]
        found = found or sorted(glob.glob(spellings[1], root_dir=root, recursive=True))
        if not found:
            raise SettingsError(
                f"'{extension.name}' has the source {pattern}, which does not exist in {root}.\n"
                f"Correct sources under [tool.freeze-ops.extensions.{extension.name}]."
            )
        if odd := [name for name in found if not name.endswith(SOURCE_SUFFIXES)]:
            raise SettingsError(
                f"'{extension.name}' has the source {odd[0]}, which is not one of {', '.join(SOURCE_SUFFIXES)}.\n"
                "Headers are found by themselves, and libraries go in ldflags."
            )
        sources += [str(root / name) for name in found]
    return tuple(dict.fromkeys(sources))
