"""Fingerprints of source text, which the build side records and the run side compares."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Mapping
from pathlib import Path

HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl")
SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu")
SOURCE_AND_HEADER_SUFFIXES = SOURCE_SUFFIXES + HEADER_SUFFIXES
# A bundle has a line that starts so in the place of a source whose text stays with its author.
STAND_IN_START = "#error This app does not have the text of "

# An #include "name" or "folder/name" that cannot lead upwards.
_LOCAL_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([\w-][\w.-]*(?:/[\w-][\w.-]*)*)"', re.MULTILINE)
# C's and C++'s strings and characters, in which nothing starts a comment, and then a comment.
_LITERAL_OR_COMMENT = re.compile(
    r"""(?P<literal>R"(?P<mark>[^\s()\\]*)\(.*?\)(?P=mark)"|"(?:\\.|[^"\\\n])*"|'(?:\\.[^'\n]{0,8}|[^'\\\n])')"""
    r"|//(?:\\\n|[^\n])*|/\*.*?\*/",
    re.DOTALL,
)


def with_comments_changed(code: str, change: Callable[[str], str]) -> str:
    return _LITERAL_OR_COMMENT.sub(lambda found: found["literal"] or change(found[0]), code)


def without_comments(code: str) -> str:
    """Return C or C++ without its comments, in which generators put paths and the time."""
    return with_comments_changed(code, lambda comment: " ")


def text_digest(text: str) -> str:
    """Return a text's fingerprint, which is the same with either line ending."""
    content = text.replace("\r\n", "\n").encode(errors="surrogateescape")
    return hashlib.sha256(content).hexdigest()[:32]


def texts_digest(texts: Mapping[str, str]) -> str:
    """Return one fingerprint for several texts and their names."""
    entries = []
    for name in sorted(texts):
        entries.append(f"{name}\0{text_digest(texts[name])}\0")
    return text_digest("".join(entries))


def read_source(path: str | Path) -> str:
    """Return a source's text, or "" where it is absent or a stand-in, as it usually is in a bundle."""
    text = _read(path)
    return "" if text.startswith(STAND_IN_START) else text


def is_stand_in(path: str | Path) -> bool:
    return _read(path).startswith(STAND_IN_START)


def _read(path: str | Path) -> str:
    try:
        return Path(path).read_bytes().decode(errors="surrogateescape")
    except OSError:
        return ""


def with_local_headers(source: Path, text: str) -> dict[str, str]:
    """Return a source's text under the key "", and each header that it includes from its own folder by name."""
    texts = {"": text}
    unread = [text]
    while unread:
        for name in _LOCAL_INCLUDE.findall(unread.pop()):
            if name in texts:
                continue
            header = read_source(source.parent / name)
            if header:
                texts[name] = header
                unread.append(header)
    return texts


def headers_digest(folder: str, names: tuple[str, ...]) -> str:
    """Return the fingerprint of these headers in a folder, or "" if none is named."""
    if not names:
        return ""
    texts = {name: read_source(Path(folder, name)) for name in names}
    return texts_digest(texts)
