"""Commands about build tools, in a form that is the same on any machine and in any run."""

from __future__ import annotations

import os
import re
import shlex
from typing import Any, NamedTuple

from ...pack import digests

# The first word of a question that was asked with shutil.which.
WHICH = "shutil.which"
_LOOK_UP_COMMANDS = (WHICH, "which", "where", "command", "type")
_COMPILER = re.compile(r"([\w.-]+-)?(nvcc|cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(-[\d.]+)?")
_TOOL = re.compile(r"(.+-)?(ninja|nvcc|cc|c\+\+|gcc|g\+\+|clang|clang\+\+|cl|ccache)(-[\d.]+)?(\.exe)?")


class Question(NamedTuple):
    # The command, with * for each path or temporary name.
    words: tuple[str, ...]
    # The sources that it names, and what follows -o.
    sources: tuple[str, ...] = ()
    output: str = ""
    # As format 1 wrote it, in which only a word with a folder became *.
    old_words: tuple[str, ...] = ()

    @property
    def reads_stdin(self) -> bool:
        return "-" in self.words

    def sources_digest(self) -> str:
        """Return what tells two compile probes with the same command apart."""
        if not self.sources:
            return ""
        return digests.text_digest("\0".join(map(digests.read_source, self.sources)))


def is_build_tool(name: str) -> bool:
    return bool(_TOOL.fullmatch(name))


def is_compiler(word: str) -> bool:
    """Return whether a word names a compiler that takes gcc's options, or nvcc."""
    return not word.startswith("-") and bool(_COMPILER.fullmatch(os.path.basename(word)))


def question_of(command: Any, folder: Any = None) -> Question | None:
    """Return the question that a command asks about a build tool, or None for any other command.

    `folder` is its working folder.
    """
    if isinstance(command, os.PathLike):
        command = [command]
    try:
        given = shlex.split(command) if isinstance(command, str) else list(map(os.fsdecode, command))
    except (TypeError, ValueError):
        return None
    names = list(map(os.path.basename, given))
    subjects = names if names and names[0] in _LOOK_UP_COMMANDS else names[:1]
    if not any(map(_TOOL.fullmatch, subjects)):
        return None

    words, old_words, sources = [], [], []
    output = previous = ""
    for name, word in zip(names, given, strict=True):
        plain_word = name if name == word or _TOOL.fullmatch(name) else "*"
        old_words.append(plain_word)
        path = os.path.abspath(os.path.join(os.fsdecode(folder or ""), word))
        if previous == "-o":
            output = path
            plain_word = "*"
        elif word.endswith(digests.SOURCE_SUFFIXES):
            sources.append(path)
            plain_word = "*"
        words.append(plain_word)
        previous = word
    return Question(tuple(words), tuple(sources), output, tuple(old_words))
