"""Keeping secrets out of what is recorded of a call to torch's loader. The record is committed."""

from __future__ import annotations

import functools
import json
import os
import re
from dataclasses import replace
from pathlib import Path

from ... import private
from ...pack import digests, schema
from ...record import Evidence, Quote
from .call_site import CallSite, with_local_headers

# A run of characters that is long enough to be a key.
_POSSIBLE_KEY = re.compile(r"[\w+/-]{12,}")
# A shorter text could be in another by chance, and a larger file is no source.
_QUOTED_SIZES = range(8, 4 << 20)


def secret_in(site: CallSite, evidence: Evidence) -> str:
    """Return what secret the record of a call would hold, or ""."""
    recorded = json.dumps(schema.encode(evidence))
    for name, value in private.secret_variables(os.environ).items():
        if json.dumps(value)[1:-1] in recorded:
            return f"the value of {name}"
    (load,) = evidence.loads
    flags_and_texts = repr((load.signature.flags, load.generated))
    for file in _unwritten_files(site):
        if has_private_text(file, flags_and_texts):
            return f"text from {file.name}"
    return ""


def has_private_text(file: Path, recorded: str) -> bool:
    """Return whether a file is private, and something that could be its key is in what would be recorded."""
    if file.name.endswith(digests.SOURCE_AND_HEADER_SUFFIXES) or not private.is_private(file.name, file):
        return False
    return any(word in recorded for word in _POSSIBLE_KEY.findall(digests.read_source(file)))


def with_ignored_files_quoted(site: CallSite, evidence: Evidence) -> Evidence:
    """Put a digest in the place of the text of each file that git ignores and that this run did not write."""
    (load,) = evidence.loads
    for file in sorted(_unwritten_files(site), key=os.path.getsize, reverse=True):
        text = digests.read_source(file)
        quote = Quote(site.portable(file), digests.text_digest(text))
        quoted = load.with_texts_changed(functools.partial(_marked, text, quote.mark))
        if quoted != load and private.is_ignored_by_git(file):
            load = replace(quoted, quotes=(*load.quotes, quote))
    return replace(evidence, loads=(load,))


def _marked(quoted: str, mark: str, text: str) -> str:
    return text.replace(quoted, mark)


def _unwritten_files(site: CallSite) -> set[Path]:
    """Return the author's files that the app read or a generated source includes, and that this run did not write."""
    files = site.files_read()
    for source in site.generated_files():
        files.update(with_local_headers(source))
    own = {file for file in files if not site.is_in_site_packages(file) and file.is_file()}
    return {file for file in own if file.stat().st_size in _QUOTED_SIZES and not site.was_written(file)}
