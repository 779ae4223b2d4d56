"""Which GPU architectures a binary really holds, read from the fat binaries that nvcc embeds in it."""

from __future__ import annotations

import re
import struct

from ..pack import CudaArch

# Each source file has one container. It starts with this magic number, version 1 and a header size of 16.
_CONTAINER = re.compile(re.escape(struct.pack("<IHH", 0xBA55ED50, 1, 16)))
# kind, header size, payload size, architecture number, flags
_ENTRY = struct.Struct("<H2xIQ12xI8xQ")
_PTX, _MACHINE_CODE = 1, 2
_THIS_GPU_ONLY, _THIS_FAMILY_ONLY = 0x100000, 0x200000


def read_gpu_archs(content: bytes) -> tuple[list[CudaArch], list[CudaArch]]:
    """Return the architectures for which every source has machine code, and those for which every one has PTX."""
    containers = []
    for match in _CONTAINER.finditer(content):
        entries = _read_container(content, match.end())
        if entries:
            containers.append(entries)
    if not containers:
        return [], []

    machine_code, ptx = [], []
    for kind, arch in sorted(set.intersection(*containers)):
        if kind == _MACHINE_CODE:
            machine_code.append(arch)
        elif kind == _PTX:
            ptx.append(arch)
    return machine_code, ptx


def _read_container(content: bytes, size_offset: int) -> set[tuple[int, CudaArch]]:
    """Return the kind and architecture of each entry. The entries follow the 8 bytes that give their size."""
    offset = size_offset + 8
    size = int.from_bytes(content[size_offset:offset], "little")
    end = min(offset + size, len(content))
    entries = set()
    while offset + _ENTRY.size <= end:
        kind, header_size, payload_size, number, flags = _ENTRY.unpack_from(content, offset)
        entries.add((kind, CudaArch(number // 10, number % 10, _suffix(flags))))
        offset += max(header_size, _ENTRY.size) + payload_size
    return entries


def _suffix(flags: int) -> str:
    if flags & _THIS_GPU_ONLY:
        return "a"
    if flags & _THIS_FAMILY_ONLY:
        return "f"
    return ""
