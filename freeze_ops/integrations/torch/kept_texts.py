"""Compiling a traced op with the text that the app had written into its files then, whatever they hold now."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...pack import digests, flags
from ...prebuild import Recipe
from ...record import GENERATED
from ...runtime import place_of

_TREE = "tree"
_FOLDER_OPTIONS = (*flags.INCLUDE_OPTIONS, "-iquote", "-idirafter")


def with_texts(recipe: Recipe, texts: Mapping[str, str], headers: Sequence[str]) -> Recipe:
    """Return a Recipe in which the files at these paths have these texts. `headers` are the op's own.

    It compiles a copy of the op's files, laid out as they are, so that every #include finds what it did.
    """
    if all(os.path.isfile(path) and digests.read_source(path) == text for path, text in texts.items()):
        return recipe
    sources = list(filter(os.path.isabs, recipe.sources))
    copied = [path for path in (*sources, *headers) if path not in texts and os.path.isfile(path)]
    every_flag = [*recipe.cflags, *recipe.cuda_cflags, *(flag for unit in recipe.units for flag in unit.flags)]
    _, folders_in_flags = flags.split_paths(every_flag, _FOLDER_OPTIONS)
    now = {path: digests.read_source(path) for path in copied}
    copies = _Copies({**now, **texts}, [*recipe.includes, *folders_in_flags])
    for folder in filter(os.path.isdir, headers):
        copies.folder(folder)

    # The real folders come last, for a header that an edit has come to need since the trace.
    includes = [*map(copies.folder, recipe.includes), *recipe.includes, *map(os.path.dirname, sources)]
    return replace(
        recipe,
        sources=tuple(map(copies.file, recipe.sources)),
        includes=tuple(dict.fromkeys(includes)),
        cflags=copies.flags(recipe.cflags),
        cuda_cflags=copies.flags(recipe.cuda_cflags),
        units=tuple(replace(unit, flags=copies.flags(unit.flags)) for unit in recipe.units),
        generated=(*recipe.generated, *sorted(copies.texts.items())),
        copied_from=tuple(copied),
    )


class _Copies:
    def __init__(self, texts: dict[str, str], include_folders: list[str]) -> None:
        self._originals = set(texts)
        self._top = os.path.commonpath(list(map(os.path.dirname, texts)))
        for folder in include_folders:
            if Path(self._top).is_relative_to(folder):
                self._top = folder
        self.texts = {self._place(path): text for path, text in texts.items()}

    def file(self, path: str) -> str:
        if os.path.normpath(path) in self._originals:
            return f"{GENERATED}/{self._place(path)}"
        return path

    def folder(self, path: str) -> str:
        if not Path(path).is_relative_to(self._top):
            return path
        self.texts[f"{self._place(path)}/.keep"] = ""
        return f"{GENERATED}/{self._place(path)}"

    def flags(self, words: Sequence[str]) -> tuple[str, ...]:
        mapped = []
        for word in flags.with_values_attached(words, _FOLDER_OPTIONS):
            option = flags.leading_option(word, flags.PATH_OPTIONS)
            path = word.removeprefix(option)
            if option in _FOLDER_OPTIONS and path:
                mapped += [option + self.folder(path), word]
            else:
                mapped.append(option + self.file(path))
        return tuple(mapped)

    def _place(self, path: str) -> str:
        return f"{_TREE}/{place_of(path, self._top)}".removesuffix("/.")
