"""A build's command, or its script, as words that can be compared between machines.

What only describes the machine is left out: the number of jobs, the GPU's architecture, and where libraries are looked
for as the app runs. The folders that the compiler searches are kept apart from the words. In a recorded command, a path
is `{place}` and its place, or `{any}` and its ending.
"""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ...pack import digests, flags
from ..calls import import_roots
from .questions import is_build_tool, is_compiler

PLACE, ANY = "{place}", "{any}"
# Stands for the working folder of a command that was given none.
WHEREVER = "{wherever}"
# The `word` of a CommandFile that lies in one of the folders that are searched.
IN_SEARCHED_FOLDER = -1

_SEARCH_OPTIONS = ("-I", "-isystem", "-iquote", "-idirafter", "-L", "-B")
_ABOUT_THE_MACHINE = re.compile(
    r"-(j|-jobs|-parallel|-threads|-?gencode|-generate-code|-?arch|-gpu-\w+|ccbin)(=.*|\d*)"
)
_OPTION_AND_PATH = re.compile(r"""(.*?[=,]["']?|-[A-Za-z]+|@)(/.*)""")
_SHELLS = ("sh", "bash", "dash")
_INCLUDED_PATH = re.compile(r'^([ \t]*#[ \t]*(?:include|line[ \t]+\d+)[ \t]*")(/[^"\n]*)"', re.MULTILINE)
# Variables that find programs, or that a shell keeps up, and so say nothing of what is built.
_PASSING_VARIABLES = re.compile(
    r"\w*PATH|HOME|PWD|TMPDIR|LANG|LC_\w+|MAKEFLAGS|\w*JOBS|FREEZE_OPS_\w+|_PYI_\w+|PYTHON\w+"
)


class Words(NamedTuple):
    words: list[str]
    # The folders that it searches for headers and libraries, as they were given.
    folders: list[str]


def words_of_command(command: Any, is_shell: bool, folder: Any, variables: Sequence[str]) -> Words:
    """The first word is the working folder, and the last are `variables`. Raise ValueError for what cannot be split."""
    given = [command] if isinstance(command, str | bytes | os.PathLike) else command
    arguments = list(map(os.fsdecode, given))
    if is_shell:
        arguments = _split_as_a_shell(arguments[0])
    elif len(arguments) == 3 and os.path.basename(arguments[0]) in _SHELLS and arguments[1] == "-c":
        arguments = _split_as_a_shell(arguments[2])
    words, folders = _sorted(arguments)
    first = WHEREVER if folder is None else os.path.abspath(os.fsdecode(folder))
    return Words([first, *words, *variables], folders)


def words_of_script(text: str) -> Words:
    """Return the words of a ninja file, a Makefile or the like."""
    for root in import_roots():  # a script does not always quote the spaces in a path
        for space in ("$ ", "\\ ", " "):
            text = text.replace(root.replace(" ", space), root.replace(" ", "\0"))
    lines = [line for line in text.replace("$:", ":").splitlines() if not line.lstrip().startswith("#")]
    return _sorted(word.replace("\0", " ").strip("\"'") for word in " ".join(lines).split())


def runs_compiler(words: Sequence[str]) -> bool:
    """Return whether a command names the compiler itself, and not only a tool such as make."""
    return any(map(is_compiler, words))


def variables_given(environment: Mapping[Any, Any] | None) -> list[str]:
    """Return a word for each variable that a command gets and this process lacks. A Makefile may read any."""
    words = []
    for name, value in (environment or {}).items():
        name, value = os.fsdecode(name), os.fsdecode(value)
        if os.environ.get(name) != value and not _PASSING_VARIABLES.fullmatch(name):
            without_folders = re.sub(r"/[^\s:]*/", "/", value)
            words.append(f"${name}:{digests.text_digest(without_folders)[:12]}")  # it may be a secret
    return sorted(words)


def code_digest(code: str) -> str:
    """Return the fingerprint of generated code. Its comments do not count, nor the folders of what it includes."""
    bare = with_included_paths_changed(digests.without_comments(code), os.path.basename)
    return digests.text_digest(bare)


def with_included_paths_changed(code: str, change: Any) -> str:
    return _INCLUDED_PATH.sub(lambda found: f'{found[1]}{change(found[2])}"', code)


def _split_as_a_shell(line: str) -> list[str]:
    splitter = shlex.shlex(line, posix=True, punctuation_chars=True)
    splitter.whitespace_split = True
    splitter.commenters = ""
    return list(splitter)


def _sorted(arguments: Iterable[str]) -> Words:
    without_rpaths, _ = flags.split_rpaths(arguments)
    others, folders = flags.split_paths(without_rpaths, _SEARCH_OPTIONS)
    words: list[str] = []
    may_be_its_value = False
    for word in others:
        is_value = may_be_its_value and bool(re.fullmatch(r"\d+|(arch=|sm_|compute_|native|/).*", word))
        may_be_its_value = bool(_ABOUT_THE_MACHINE.fullmatch(word)) and not re.search(r"=|\d", word)
        if not is_value and not _ABOUT_THE_MACHINE.fullmatch(word):
            words += _spelled(word)
    return Words(words, folders)


def _spelled(word: str) -> list[str]:
    """Return a word, or an option and then the path in it. A tool is known by its name, wherever it is installed."""
    option_and_path = None if word.startswith("/") else _OPTION_AND_PATH.fullmatch(word)
    if option_and_path:
        return [option_and_path[1], *_spelled(option_and_path[2].rstrip("\"'"))]
    if word == sys.executable:
        return ["python"]
    name = os.path.basename(word)
    is_a_tool = is_build_tool(name) or name in ("make", "gmake", "cmake", *_SHELLS)
    return [name if is_a_tool and word.startswith("/") else word]
