"""Collecting a library's builds for other CPUs. A run opens only the one for the CPU that it is on.

Nothing says that a library is chosen by the CPU but its name, such as libmkl_avx2 beside libmkl_def.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ...integrations import Entry, Kind
from ..inventory import Inventory
from ..plan import Plan

# A family of names has at least one of the first kind of word. The second kind is for its plainest member.
_CPU_WORD = re.compile(
    r"avx\w*|sse\d+\w*|ssse3|amx\w*|neon|asimd\w*|sve\d*|mc3|nehalem|(sandy|ivy)bridge|haswell|skylakex?|zen\d*"
    r"|(ice|alder|cascade|cooper|cannon)lake|sapphirerapids|piledriver|armv[89]\w*"
)
_PLAIN_WORD = re.compile(r"def|mc|cmpt|default|generic|baseline|scalar|x64|spr|noavx")
_SEPARATORS = re.compile(r"[-_.]")
_REASON = "another CPU would open it"


def builds_for_other_cpus(plan: Plan, inventory: Inventory) -> Iterator[Entry]:
    _names_in.cache_clear()
    for entry in inventory.of(Kind.OPENED_LIBRARY):
        assert entry.path is not None
        place = Path(entry.name)
        siblings = {place.with_name(sibling.name): sibling for sibling in _siblings_of(entry.path)}
        for folder in _siblings_of(entry.path.parent) if "/" in entry.name else ():
            siblings[place.parent.with_name(folder.name) / place.name] = folder / entry.path.name
        for siblings_place, path in siblings.items():
            if path.is_file():
                yield entry._replace(name=siblings_place.as_posix(), reason=_REASON, path=path)


def _siblings_of(path: Path) -> list[Path]:
    family = _names_in(path.parent).get(_family_of(path.name), [])
    if not any(_CPU_WORD.fullmatch(word) for name in family for word in _words_in(name)):
        return []
    return [path.with_name(name) for name in family if name != path.name]


@functools.cache
def _names_in(folder: Path) -> dict[tuple[str, ...], list[str]]:
    """Return a folder's names by their family."""
    families: dict[tuple[str, ...], list[str]] = {}
    for name in sorted(os.listdir(folder)) if os.access(folder, os.R_OK) and folder.is_dir() else ():
        families.setdefault(_family_of(name), []).append(name)
    return families


def _family_of(name: str) -> tuple[str, ...]:
    return tuple(word for word in _words_in(name) if not _CPU_WORD.fullmatch(word) and not _PLAIN_WORD.fullmatch(word))


def _words_in(name: str) -> list[str]:
    spelled = re.sub(r"x86[-_]64[-_]v(\d)", r"avxlevel\1", name.lower())
    return _SEPARATORS.split(re.sub(r"(sse4)[._](\d)", r"\1\2", spelled))
