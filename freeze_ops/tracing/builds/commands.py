"""From a command that a package ran to the form in which a bundle will know it again, with the files that it leaves."""

from __future__ import annotations

import os
from collections.abc import Mapping

from ...pack import Command, CommandFile, digests
from ...runtime import replay
from .paths import BuildPaths
from .seen import STDIN, FileState, Inexpressible, SeenCommand, text_of

wording = replay.wording
# A larger text that a command leaves, such as a log, is not there frozen.
_MOST_OUTPUT_BYTES = 32_000
_OBJECT_TEXT = "freeze-ops has this object in an op already: {}\n"


class CommandWriter:
    """Makes the Command for one that was seen."""

    def __init__(
        self, seen: SeenCommand, paths: BuildPaths, builds: Mapping[str, str], objects: dict[str, str]
    ) -> None:
        """`builds` has the `build` of the op for each library that it made, by the library's digest.

        `objects` has the text that stands for each object so far, by its digest and by that with its path. This
        command's are added.
        """
        self._seen = seen
        self._paths = paths
        self._builds = builds
        self._objects = objects
        # Those of its scripts are added as they are read.
        self._words = list(seen.words)
        self._searched = list(seen.folders)

        made = {path for step in seen.steps for path in step.made} | seen.left.keys()
        self._read = {path: state for step in seen.steps for path, state in step.read.items() if path not in made}
        self._scripts = {path: state for path, state in seen.read.items() if self._is_script(path, state)}
        generated = {path for path, state in self._read.items() if paths.is_generated(path, state)}
        self._varying = made | generated | self._scripts.keys()

    def command(self) -> Command:
        seen = self._seen
        words = self._spelled(seen.words, is_any_name=wording.runs_compiler(seen.words))
        inputs = [self._script(path, state) for path, state in sorted(self._scripts.items())]
        sources = {source.path for step in seen.steps for source in step.invocation.sources}
        for path, state in sorted(self._read.items()):
            inputs += self._input(path, state, is_source=path in sources)
        stdin = wording.code_digest(text_of(STDIN, seen.stdin)) if seen.stdin else ""
        command = Command(words, self._places_of(seen.folders), tuple(inputs), (), stdin, seen.status)

        outputs = []
        for path, state in sorted(seen.left.items()) if not seen.status else ():
            outputs += self._output(path, state, command)
        return Command(command.words, command.folders, command.inputs, tuple(outputs), stdin, seen.status)

    def generated_files(self) -> set[str]:
        """Return the paths that the build is made of, other than its sources on disk."""
        return self._varying - {STDIN}

    def _is_script(self, path: str, state: FileState) -> bool:
        """Return whether a file is one that the package generated for make, ninja or a shell to read."""
        is_named = any(path.startswith(self._seen.path_of(word) + os.sep) for word in ("", *self._seen.words))
        is_named = is_named or path in map(self._seen.path_of, self._seen.words)
        is_a_tools_own = os.path.basename(path).startswith(".") or path.endswith((".d", *digests.SOURCE_SUFFIXES))
        return is_named and state.is_text and not is_a_tools_own and self._paths.is_generated(path, state)

    def _script(self, path: str, state: FileState) -> CommandFile:
        word, name = self._position_of(path)
        script = wording.words_of_script(text_of(path, state))
        self._words += script.words
        self._searched += script.folders
        words = self._spelled(script.words, is_any_name=False) or ("",)
        return CommandFile(word, name, words=words, folders=self._places_of(script.folders))

    def _input(self, path: str, state: FileState, *, is_source: bool) -> list[CommandFile]:
        if path == STDIN:
            return []
        if state.digest in self._objects:
            text = self._objects.get(state.digest + path, self._objects[state.digest])
            return [CommandFile(*self._position_of(path), digest=wording.code_digest(text))]
        if self._paths.is_generated(path, state) and state.is_text:
            return [CommandFile(*self._position_of(path), digest=wording.code_digest(text_of(path, state)))]
        if is_source and self._paths.place_of(path):
            return [CommandFile(*self._position_of(path), place=self._paths.place_of(path))]
        return []

    def _output(self, path: str, state: FileState, command: Command) -> list[CommandFile]:
        word, name = self._position_of(path, may_be_searched=False)
        if state.digest in self._builds:
            return [CommandFile(word, name, build=self._builds[state.digest])]
        if path.endswith(".o"):
            # By this text, a later command that links the object knows what it was made from.
            text = _OBJECT_TEXT.format(digests.text_digest(repr((command, word, name))))
            self._objects |= dict.fromkeys([state.digest, state.digest + path], text)
            return [CommandFile(word, name, text=text)]
        text = digests.read_source(state.copy)
        is_a_tools_own = os.path.basename(path).startswith(".") or path.endswith(".d")
        if not state.copy or is_a_tools_own or len(text) > _MOST_OUTPUT_BYTES or self._paths.machine_folder_in(text):
            return []
        return [CommandFile(word, name, text=text)]

    def _position_of(self, path: str, *, may_be_searched: bool = True) -> tuple[int, str]:
        """Return the word from whose path a file is most directly reached, and the way from there."""
        ways = []
        for number, word in enumerate(self._words):
            start = self._seen.folder if word == wording.WHEREVER else self._seen.path_of(word)
            could_be_path = number == 0 or os.sep in word or start == path or os.path.dirname(path) == start
            if could_be_path and not word.startswith("-"):
                way = os.path.relpath(path, start)
                ways.append((way.count(os.pardir + os.sep), word == wording.WHEREVER, len(way), number, way))
        for folder in map(self._seen.path_of, self._searched) if may_be_searched else ():
            if path.startswith(folder + os.sep):
                way = os.path.relpath(path, folder)
                ways.append((0, False, len(way) + 1, wording.IN_SEARCHED_FOLDER, way))
        steps_up, *_, number, way = min(ways)
        if steps_up > 2:
            raise Inexpressible(f"nothing in its command says where {os.path.basename(path)} is")
        return number, way

    def _spelled(self, words: list[str], *, is_any_name: bool) -> tuple[str, ...]:
        """`is_any_name` says that a file's name makes no difference to what is built, as it may to make."""
        spelled = []
        for word in words:
            path = self._seen.path_of(word)
            if path in self._varying and (is_any_name or os.path.isabs(word)):
                is_named = not is_any_name and not self._paths.has_random_name(path)
                spelled.append(wording.ANY + (os.path.basename(word) if is_named else os.path.splitext(word)[1]))
            elif not os.path.isabs(word):
                spelled.append(word)
            elif self._paths.is_scratch(path) or self._paths.is_given_to_every_op(path) or self._is_built_in(path):
                spelled.append(wording.ANY)
            elif self._paths.place_of(path):
                spelled.append(wording.PLACE + self._paths.place_of(path))
            else:
                spelled.append(wording.ANY + os.path.basename(word) if self._paths.machine_folder_in(word) else word)
        return tuple(spelled)

    def _is_built_in(self, folder: str) -> bool:
        """Return whether a folder has a generated script, which says all that matters about it."""
        return any(os.path.dirname(path) == folder for path in self._scripts)

    def _places_of(self, folders: list[str]) -> tuple[str, ...]:
        places = []
        for folder in filter(os.path.isabs, folders):
            path = os.path.normpath(folder)
            if self._paths.place_of(path) and not self._paths.is_scratch(path):
                places.append(self._paths.place_of(path))
        return tuple(places)
