"""Fingerprints of source text, which the build side records and the run side compares."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl")


def text_digest(text: str) -> str:
    """The same for a file checked out with either line ending."""
    return hashlib.sha256(text.replace("\r\n", "\n").encode(errors="surrogateescape")).hexdigest()[:32]


def texts_digest(texts: Mapping[str, str]) -> str:
    return text_digest("".join(f"{name}\0{text_digest(texts[name])}\0" for name in sorted(texts)))


def read_source(path: str | Path) -> str:
    """A source's text, or "" where it is absent, as it usually is in a bundle."""
    try:
        return Path(path).read_bytes().decode(errors="surrogateescape")
    except OSError:
        return ""


def with_local_headers(source: Path, text: str) -> dict[str, str]:
    """A generated source under the key "", and the headers that it includes from its own folder."""
    texts = {"": text}
    unread = [text]
    while unread:
        for name in re.findall(r'^\s*#\s*include\s*"([\w-][\w.-]*(?:/[\w-][\w.-]*)*)"', unread.pop(), re.M):
            if name not in texts and (header := read_source(source.parent / name)):
                texts[name] = header
                unread.append(header)
    return texts


def headers_digest(folder: str, names: tuple[str, ...]) -> str:
    return texts_digest({name: read_source(Path(folder, name)) for name in names}) if names else ""
