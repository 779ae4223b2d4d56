"""Which GPU architectures a binary really holds, read from the fat binaries that nvcc embeds in it."""

from __future__ import annotations

import re
import struct

from ..pack.hardware import CudaArch

# The magic number, version 1 and a 16-byte header, whose last field is the size of the entries.
_CONTAINER = re.compile(re.escape(struct.pack("<IHH", 0xBA55ED50, 1, 16)))
_ENTRY = struct.Struct("<H2xIQ12xI8xQ")
_PTX, _BINARY = 1, 2
_SUFFIXES = {0x100000: "a", 0x200000: "f"}


def read_archs(content: bytes) -> tuple[list[CudaArch], list[CudaArch]]:
    """The architectures for which every source has machine code, and those for which every source has PTX."""
    containers = []
    for match in _CONTAINER.finditer(content):
        offset = match.end() + 8
        end = min(offset + int.from_bytes(content[match.end() : offset], "little"), len(content))
        entries = set()
        while offset + _ENTRY.size <= end:
            kind, header, size, number, flags = _ENTRY.unpack_from(content, offset)
            suffix = "".join(letter for bit, letter in _SUFFIXES.items() if flags & bit)
            entries.add((kind, CudaArch(number // 10, number % 10, suffix[:1])))
            offset += max(header, _ENTRY.size) + size
        containers += [entries] if entries else []
    common = set.intersection(*containers) if containers else set()
    return sorted(a for kind, a in common if kind == _BINARY), sorted(a for kind, a in common if kind == _PTX)
