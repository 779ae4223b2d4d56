"""Telling whether a binary is as long as its own headers say. Mapping a shorter one ends in SIGBUS.

Freezers and code signing rewrite binaries, so neither the size nor the hash from build time holds.
"""

from __future__ import annotations

import os
import struct
from pathlib import Path
from typing import IO, Any

_LC_SEGMENT_64 = 0x19


def is_whole(path: Path) -> bool:
    """Return whether a file is an ELF, PE or Mach-O binary with nothing missing from its end."""
    with open(path, "rb") as file:
        return is_whole_binary(file)


def is_whole_binary(file: IO[bytes]) -> bool:
    """Return the same for a file that is open at its start."""
    try:
        return _stated_length(file) <= file.seek(0, os.SEEK_END)
    except (struct.error, ValueError, OverflowError, OSError):
        return False


def _stated_length(file: IO[bytes]) -> int:
    magic = file.read(4)
    if magic == b"\x7fELF":
        return _elf_length(file)
    if magic[:2] == b"MZ":
        return _pe_length(file)
    if magic == b"\xcf\xfa\xed\xfe":
        return _mach_o_length(file)
    if magic == b"\xca\xfe\xba\xbe":
        return _universal_mach_o_length(file)
    raise ValueError("not a binary")


def _elf_length(file: IO[bytes]) -> int:
    segment_table, section_table = _read(file, 32, "<QQ")
    segment_entry_size, segment_count, section_entry_size, section_count = _read(file, 54, "<HHHH")
    ends = [section_table + section_entry_size * section_count]
    # A file system that lost the end of a file may have filled it with zeros.
    if section_count and not any(_read(file, ends[0] - section_entry_size, "<II")):
        raise ValueError("its last section is blank")
    if not segment_count:
        raise ValueError("it has nothing to load")
    for index in range(segment_count):
        start, size = _read(file, segment_table + index * segment_entry_size, "<8xQ16xQ")
        ends.append(start + size)
    return int(max(ends))


def _pe_length(file: IO[bytes]) -> int:
    (header,) = _read(file, 0x3C, "<I")
    section_count, optional_header_size = _read(file, header + 6, "<H12xH")
    section_table = header + 24 + optional_header_size
    ends = []
    for index in range(section_count):
        size, start = _read(file, section_table + index * 40, "<16xII")
        ends.append(start + size)
    return int(max(ends))


def _mach_o_length(file: IO[bytes]) -> int:
    (command_count,) = _read(file, 16, "<I")
    ends = [0]
    offset = 32
    for _ in range(min(command_count, 4096)):
        command, command_size = _read(file, offset, "<II")
        if command == _LC_SEGMENT_64:
            start, size = _read(file, offset + 40, "<QQ")
            ends.append(start + size)
        offset += command_size
    return int(max(ends))


def _universal_mach_o_length(file: IO[bytes]) -> int:
    (slice_count,) = _read(file, 4, ">I")
    ends = []
    for index in range(min(slice_count, 16)):
        start, size = _read(file, 8 + index * 20, ">8xII")
        ends.append(start + size)
    return int(max(ends))


def _read(file: IO[bytes], offset: int, layout: str) -> tuple[Any, ...]:
    file.seek(offset)
    return struct.unpack(layout, file.read(struct.calcsize(layout)))
