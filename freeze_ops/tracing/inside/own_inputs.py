"""Keeping the text of each file that the compiler read and that the app may write, since that is part of a call.

An app that writes a header only when it must change has merely read it in some runs. So a text that it read is
kept too, and counts once any run has shown that the file is rewritten.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ...cache import cache_folder
from ...pack import digests
from ...record import KeptText, TracedLoad
from .call_site import CallSite, absolute_path

# Of the files that the app only read, this much is kept for one call.
_MOST_READ_BYTES = 32_000


def with_kept_texts(site: CallSite, load: TracedLoad, files_compiled: Sequence[str]) -> tuple[TracedLoad, list[Path]]:
    """Return a load with the texts that tell it from others, and the files that they are from."""
    files = sorted(_plain_path(file) for file in files_compiled if os.path.isabs(file))
    written = [file for file in files if site.was_written(file) and _is_text(file)]
    only_read = [file for file in files if site.was_read(file) and file not in written and _is_text(file)]
    if sum(map(os.path.getsize, only_read)) > _MOST_READ_BYTES:
        only_read = []

    # A generated source's text is in the load already.
    rewritten_sources = list(filter(site.was_read, map(absolute_path, site.generated_files())))
    rewritten = sorted(filter(None, map(site.place_of_input, (*written, *rewritten_sources))))
    kept = sorted({*written, *only_read})
    if not kept:
        return replace(load, rewritten=tuple(rewritten)), []

    texts = []
    for file in kept:
        lines = digests.read_source(file).split("\n")
        texts.append(KeptText(site.portable(file), site.place_of_input(file) or file.as_posix(), tuple(lines)))
    sources = set(map(absolute_path, site.call.sources))
    headers = [file for file in files if file not in sources and (file in kept or site.is_callers_own(file))]
    for name in files_compiled:  # a folder that an #include climbs out of must be there too
        climbed, dots, _ = name.partition("/../")
        if dots and site.is_callers_own(Path(climbed)):
            headers.append(_plain_path(climbed))
    headers = sorted(set(headers))
    load = replace(load, texts=tuple(texts), rewritten=tuple(rewritten), headers=tuple(map(site.portable, headers)))
    return load, kept


def written_binaries(site: CallSite, files_read: Iterable[str]) -> list[Path]:
    """Return the libraries and other binary files that went into an op and that this run wrote."""
    files = [_plain_path(file) for file in files_read if os.path.isabs(file)]
    written = [file for file in files if site.was_written(file) and not _is_text(file)]
    return [file for file in written if not file.resolve().is_relative_to(cache_folder().resolve())]


def _plain_path(file: str) -> Path:
    """Return a path without "..", and through the same links where it can be."""
    if os.path.realpath(file) == os.path.realpath(os.path.normpath(file)):
        return Path(os.path.normpath(file))
    return Path(os.path.realpath(file))


def _is_text(file: Path) -> bool:
    return file.is_file() and b"\0" not in file.read_bytes()
