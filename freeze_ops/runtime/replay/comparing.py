"""Comparing a command that a package is about to run with one that was recorded."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence

from ...pack import Command, CommandFile, Manifest, Op, digests
from ..calls import import_roots, place_of
from . import build_places, wording

# Where a frozen Python says that its own headers and libraries are.
_PYTHONS_FOLDERS = (".", "include", "lib", "lib64", "libs")


class Comparison:
    def __init__(self, given: wording.Words, recorded: Command, manifest: Manifest) -> None:
        self.recorded = recorded
        self._manifest = manifest
        self._roots = import_roots()
        self._working_folder = os.getcwd() if given.words[0] == wording.WHEREVER else given.words[0]
        # Those of its scripts are added as they are read.
        self._words = list(given.words)
        self._folders = list(given.folders)
        self._given = given
        self.differences = list(self._word_differences(recorded.words, given.words, "the command"))
        self.differences += self._folder_differences(recorded.folders, given.folders)
        for file in recorded.inputs:
            if not self.differences:
                self.differences += self._input_differences(file)
        for op in self.ops().values() if not self.differences else ():
            self.differences += self._header_differences(op)

    @property
    def is_same_kind(self) -> bool:
        """Whether the command is a build like the recorded one, and not a question or a test program."""
        if wording.runs_compiler(self.recorded.words):
            return wording.runs_compiler(self._words) and not {"-c", "-shared", "--shared"}.isdisjoint(self._words)
        return all(map(self._is_same_word, self.recorded.words[:2], self._words[:2]))

    def distance(self) -> int:
        """Return how many of the two commands' own words differ."""
        return sum(map(len, self._unmatched(self.recorded.words, self._given.words)))

    def ops(self) -> dict[CommandFile, Op]:
        """Return the op of each output that is a binary. One that was excluded from the pack is missing."""
        by_build = {op.signature.build: op for op in self._manifest.ops if op.signature and op.signature.build}
        return {file: by_build[file.build] for file in self.recorded.outputs if file.build in by_build}

    def paths_of(self, file: CommandFile) -> list[str]:
        """Return where a file of the recorded command is in this one, or for a header, where it may be."""
        starts = self._folders if file.word == wording.IN_SEARCHED_FOLDER else self._words[file.word : file.word + 1]
        paths = []
        for start in starts:
            parts = [self._working_folder, "" if start == wording.WHEREVER else start, file.name]
            paths.append(os.path.normpath(os.sep.join(parts[1:] if os.path.isabs(start) else parts)))
        return paths

    def _word_differences(self, recorded: Sequence[str], given: Sequence[str], subject: str) -> Iterator[str]:
        if len(recorded) == len(given) and all(map(self._is_same_word, recorded, given)):
            return
        unmatched, unrecorded = self._unmatched(recorded, given)
        if unmatched or unrecorded:
            yield f"{subject} was recorded with {_shown(unmatched)}, and now has {_shown(unrecorded)}"
        else:
            yield f"{subject} has its words in another order than was recorded"

    def _unmatched(self, recorded: Sequence[str], given: Sequence[str]) -> tuple[list[str], list[str]]:
        """Return the words that only the first has, and those that only the second has."""
        unmatched, unrecorded = list(recorded), []
        for word in given:
            matches = [each for each in unmatched if self._is_same_word(each, word)]
            if matches:
                unmatched.remove(max(matches, key=len))  # the most particular
            else:
                unrecorded.append(word)
        return unmatched, unrecorded

    def _is_same_word(self, recorded: str, given: str) -> bool:
        if recorded.startswith(wording.ANY):
            return given.endswith(recorded.removeprefix(wording.ANY)) and not given.startswith("-")
        if recorded.startswith(wording.PLACE):
            return recorded.removeprefix(wording.PLACE) in self._places_of(given)
        return recorded == given

    def _places_of(self, path: str) -> set[str]:
        full = build_places.as_given(os.path.normpath(f"{self._working_folder}/{path}" if path[:1] != "/" else path))
        return {place_of(full, root) for root in self._roots if (full + os.sep).startswith(root + os.sep)}

    def _folder_differences(self, recorded: Sequence[str], given: Sequence[str]) -> Iterator[str]:
        """The packages' folders must be those that were recorded, in order. Any other is the machine's."""
        awaited = list(recorded)
        for folder in given:
            places = self._places_of(folder)
            is_pythons = any(place.partition("/")[0] in _PYTHONS_FOLDERS for place in places)
            if awaited and awaited[0] in places:
                awaited.pop(0)
            elif places and not is_pythons and places.isdisjoint(recorded) and not self._is_built_in(places):
                yield f"it searches {min(places, key=len)}, which the recorded command did not"
        if awaited:
            yield f"the recorded command searched {awaited[0]}, and this one does not"

    def _is_built_in(self, places: set[str]) -> bool:
        built_in = tuple(f"{place}/" for replay in self._manifest.replays for place in replay.build_places)
        return any(f"{place}/".startswith(built_in) for place in places)

    def _input_differences(self, file: CommandFile) -> Iterator[str]:
        paths = self.paths_of(file)
        texts = list(filter(None, map(_text_at, paths)))
        name = os.path.basename(paths[0] if paths else file.name)
        if file.place:  # it need not be in the bundle, but one that is there must be the one that was compiled
            if texts and digests.text_digest(texts[0]) not in self._compiled_digests(file.place):
                yield f"the text of {name} is not the text that was compiled"
        elif file.words:
            script = wording.words_of_script("".join(texts))
            self._words += script.words
            self._folders += script.folders
            yield from self._word_differences(file.words, script.words, name)
            yield from self._folder_differences(file.folders, script.folders)
        elif wording.code_digest("".join(texts[:1])) != file.digest:
            what = "made from what" if name.endswith(".o") else "the text that"
            yield f"{name} is not {what} was recorded"

    def _compiled_digests(self, place: str) -> set[str]:
        found: set[str] = set()
        for op in self._manifest.ops:
            found.update(each.digest for each in (op.signature.sources if op.signature else ()) if each.place == place)
        return found

    def _header_differences(self, op: Op) -> Iterator[str]:
        assert op.signature is not None
        for header in op.signature.headers:
            texts = filter(None, (_text_at(os.path.join(root, header.place)) for root in self._roots))
            found = set(map(digests.text_digest, texts))
            if found and header.digest not in found:
                yield f"the text of {header.place} is not the text that was compiled"


def _text_at(path: str) -> str:
    return digests.read_source(build_places.to_read(path))


def _shown(words: list[str]) -> str:
    shown = [word.removeprefix(wording.PLACE).replace(wording.ANY, "*") for word in Counter(words)]
    return " ".join(shown[:12]) or "nothing more"
