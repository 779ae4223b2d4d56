"""What an ELF binary needs and what it offers."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import IO, Any, NamedTuple

_MAGIC = b"\x7fELF"


class Elf(NamedTuple):
    """A binary's dynamic section."""

    # The libraries that it is linked to, and the folders in which it looks for them.
    needed: tuple[str, ...]
    rpaths: tuple[str, ...]
    # Symbol versions such as GLIBC_2.34: those that it asks of each library, and those that it defines.
    asks: dict[str, frozenset[str]]
    offers: frozenset[str]

    def floor(self, family: str) -> tuple[int, ...]:
        """Return the newest version that it asks for in a family such as GLIBC, or ()."""
        names: set[str] = set()
        for versions in self.asks.values():
            names |= versions
        if "GLIBC_ABI_DT_RELR" in names:
            names.add("GLIBC_2.36")
        newest: tuple[int, ...] = ()
        for name in names:
            match = re.fullmatch(rf"{family}_([0-9]+(\.[0-9]+)*)", name)
            if match:
                newest = max(newest, tuple(map(int, match[1].split("."))))
        return newest

    def missing_versions(self, name: str, library: Elf) -> frozenset[str]:
        """Return the symbol versions that it asks of the library `name`, and that this copy lacks."""
        return self.asks.get(name, frozenset()) - library.offers


def read_elf(source: Path | IO[bytes]) -> Elf | None:
    """Read a binary's dynamic section. Return None for anything that is not a readable ELF file."""
    if isinstance(source, Path):
        with open(source, "rb") as file:
            return read_elf(file)
    if source.read(4) != _MAGIC:
        return None
    try:
        return _describe(_sections_by_type(source))
    except Exception:  # pyelftools has no one error for a damaged file
        return None


def strippable_share(file: IO[bytes]) -> float:
    """Return the share of a binary that is internal symbols and debug information, which no running program needs."""
    from elftools.elf.elffile import ELFFile

    strippable = 0
    try:
        for section in ELFFile(file).iter_sections():
            if section.name in (".symtab", ".strtab") or section.name.startswith((".debug", ".zdebug")):
                strippable += section["sh_size"]
    except Exception:  # pyelftools has no one error for a damaged file
        return 0
    return strippable / file.seek(0, os.SEEK_END)


def _sections_by_type(file: IO[bytes]) -> dict[str, Any]:
    from elftools.elf.elffile import ELFFile  # slow to import, and a build with nothing to do reads no binary

    return {section["sh_type"]: section for section in ELFFile(file).iter_sections()}


def _describe(sections: dict[str, Any]) -> Elf:
    needed = []
    rpaths: list[str] = []
    if "SHT_DYNAMIC" in sections:
        for tag in sections["SHT_DYNAMIC"].iter_tags():
            if tag.entry.d_tag == "DT_NEEDED":
                needed.append(tag.needed)
            search_path = getattr(tag, "rpath", "") or getattr(tag, "runpath", "")
            rpaths += filter(None, search_path.split(":"))

    asks = {}
    if "SHT_GNU_verneed" in sections:
        for library, versions in sections["SHT_GNU_verneed"].iter_versions():
            asks[library.name] = frozenset(version.name for version in versions)

    offers = set()
    if "SHT_GNU_verdef" in sections:
        for _, names in sections["SHT_GNU_verdef"].iter_versions():
            offers.add(next(names).name)
    return Elf(tuple(needed), tuple(rpaths), asks, frozenset(offers))
