"""Reading ELF binaries without loading them."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

MAGIC = b"\x7fELF"
_SYMBOL = struct.Struct("<IBBHQQ")
_WEAK = 2


@dataclass(frozen=True)
class Elf:
    needed: tuple[str, ...]
    rpaths: tuple[str, ...]
    # Symbol versions such as GLIBC_2.34: those it asks of each library, and those it defines.
    asks: dict[str, frozenset[str]]
    offers: frozenset[str]

    def floor(self, family: str) -> tuple[int, ...]:
        """The newest GLIBC or GLIBCXX version that it asks for, or ()."""
        names = {name for names in self.asks.values() for name in names}
        names |= {"GLIBC_2.36"} if "GLIBC_ABI_DT_RELR" in names else set()
        matches = (re.fullmatch(rf"{family}_([\d.]+)", name) for name in names)
        return max((tuple(map(int, match[1].split("."))) for match in matches if match), default=())


def read_elf(source: Path | IO[bytes]) -> Elf | None:
    """None for anything that is not a readable ELF file."""
    if isinstance(source, Path):
        with open(source, "rb") as file:
            return read_elf(file)
    if source.read(4) != MAGIC:
        return None
    try:
        sections = _sections(ELFFile(source))
        tags = list(sections["SHT_DYNAMIC"].iter_tags()) if "SHT_DYNAMIC" in sections else []
        asks = sections["SHT_GNU_verneed"].iter_versions() if "SHT_GNU_verneed" in sections else ()
        offers = sections["SHT_GNU_verdef"].iter_versions() if "SHT_GNU_verdef" in sections else ()
        paths = (getattr(tag, "rpath", "") or getattr(tag, "runpath", "") for tag in tags)
        return Elf(
            needed=tuple(tag.needed for tag in tags if tag.entry.d_tag == "DT_NEEDED"),
            rpaths=tuple(folder for path in paths for folder in path.split(":") if folder),
            asks={library.name: frozenset(each.name for each in versions) for library, versions in asks},
            offers=frozenset(next(names).name for _, names in offers),
        )
    except (ELFError, struct.error, ValueError, OverflowError, AssertionError):
        return None


def read_symbols(path: Path) -> tuple[set[str], set[str]]:
    """The dynamic symbols that a 64-bit binary defines, and those that it cannot do without."""
    defined, undefined = set(), set()
    with open(path, "rb") as file:
        table = _sections(ELFFile(file)).get("SHT_DYNSYM")
        if table is None:
            return set(), set()
        # Unpacked by hand: libtorch has tens of thousands, and pyelftools would take many seconds.
        names = table.stringtable.data()
        for offset, info, _, section, _, _ in _SYMBOL.iter_unpack(table.data()):
            name = names[offset : names.index(b"\0", offset)].decode(errors="replace")
            if section:
                defined.add(name)
            elif name and info >> 4 != _WEAK:
                undefined.add(name)
    return defined, undefined


def drop_absolute_rpaths(path: Path) -> None:
    """Rewrite a binary's search path in place, keeping the folders that are relative to the binary."""
    with open(path, "r+b") as file:
        binary = ELFFile(file)
        dynamic = _sections(binary)["SHT_DYNAMIC"]
        strings = binary.get_section(dynamic["sh_link"])["sh_offset"]
        for tag in list(dynamic.iter_tags()):
            old = getattr(tag, "rpath", "") or getattr(tag, "runpath", "")
            new = ":".join(folder for folder in old.split(":") if folder.startswith("$ORIGIN"))
            if new != old:
                file.seek(strings + tag.entry.d_val)
                file.write(new.encode().ljust(len(old.encode()), b"\0"))


def _sections(binary: Any) -> dict[str, Any]:
    wanted = ("SHT_DYNAMIC", "SHT_DYNSYM", "SHT_GNU_verneed", "SHT_GNU_verdef")
    return {section["sh_type"]: section for section in binary.iter_sections() if section["sh_type"] in wanted}
