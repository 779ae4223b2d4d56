"""Python's own command line. A trace notes what a child Python ran, and a bundle runs only that."""

from __future__ import annotations

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# What a command can run. The last is a console script, or Python itself, that is started by its name.
MODULE, TEXT, SCRIPT, PROGRAM = "-m", "-c", "script", "program"
# These have no target. The last is how multiprocessing starts a frozen app's workers.
STDIN, VERSION, WORKER = "-", "--version", "--multiprocessing-fork"

# Switches, and then perhaps an option that takes a value.
_OPTIONS = re.compile(r"-([bBdEiIOPqRsSuvx]*)(?:([cmWX])(.*))?", re.DOTALL)


class Command(NamedTuple):
    kind: str
    # The module's name, the text, or the script's path.
    target: str
    arguments: list[str]
    # The letters of the switches before it.
    flags: str


def parse(words: Sequence[str]) -> Command | None:
    """Return what Python would run, given these words after its own name, or None if it would refuse them."""
    rest = list(words)
    flags = ""
    if rest in ([], [STDIN]):
        return Command(STDIN, "", [], flags)
    if rest in (["-V"], [VERSION]):
        return Command(VERSION, "", [], flags)
    if rest[0] == WORKER:
        return Command(WORKER, "", rest[1:], flags)
    while rest:
        word = rest.pop(0)
        if not word.startswith("-"):
            return Command(SCRIPT, word, rest, flags)
        options = _OPTIONS.fullmatch(word)
        if options is None or word == "-":
            return None
        switches, option, value = options.groups()
        flags += switches
        if option and not value and rest:
            value = rest.pop(0)
        if option in ("m", "c"):
            return Command(f"-{option}", value, rest, flags)
    return None


def digest_of(text: str, import_roots: Iterable[str]) -> str:
    """Return what identifies a text, whatever its numbers and temporary names, and wherever the app lies."""
    text = text.replace(sys.executable, "{python}")
    for root in sorted(filter(os.path.isabs, import_roots), key=len, reverse=True):
        text = text.replace(root, "{root}")
    text = re.sub(re.escape(os.path.join(tempfile.gettempdir(), "")) + r"[\w./-]*", "{temporary}", text)
    return hashlib.sha256(os.fsencode(re.sub(r"\b\d+\b", "0", text))).hexdigest()[:32]
