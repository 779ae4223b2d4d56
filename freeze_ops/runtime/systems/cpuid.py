"""Asking an x86-64 CPU itself for its features, from a page of machine code.

Under emulation /proc/cpuinfo describes the machine underneath, and only CPUID the one that runs the app.
"""

from __future__ import annotations

import ctypes
import mmap
from collections.abc import Callable

from ...pack import X86_FEATURES

# void cpuid(uint32 leaf, uint32 subleaf, uint32 registers[4]), in the System V calling convention.
_CPUID = bytes.fromhex("53 4989d0 89f8 89f1 0fa2 418900 41895804 41894808 4189500c 5b c3")
# The same in Windows's.
WINDOWS_CPUID = bytes.fromhex("53 89c8 89d1 0fa2 418900 41895804 41894808 4189500c 5b c3")
# uint32 xcr0(void)
_XGETBV = bytes.fromhex("31c9 0f01d0 c3")
_EXTENDED_LEAVES = 0x80000000
# They stay mapped for as long as the process lives.
_pages: list[mmap.mmap] = []


def ask_cpuid(code: bytes = _CPUID, make_executable: Callable[[bytes], int] | None = None) -> frozenset[str]:
    """Return the features that the CPU has and the system allows. Raise OSError if the code may not run.

    `make_executable` puts code where it can run, and returns its address.
    """
    address = (make_executable or _map_executable)(code + _XGETBV)
    run_cpuid = ctypes.CFUNCTYPE(None, ctypes.c_uint32, ctypes.c_uint32, ctypes.c_void_p)(address)
    run_xgetbv = ctypes.CFUNCTYPE(ctypes.c_uint32)(address + len(code))
    answers: dict[tuple[int, int], list[int]] = {}

    def cpuid(leaf: int, subleaf: int = 0) -> list[int]:
        if (leaf, subleaf) not in answers:  # a virtual machine takes its time over each
            registers = (ctypes.c_uint32 * 4)()
            run_cpuid(leaf, subleaf, registers)
            answers[leaf, subleaf] = list(registers)
        return answers[leaf, subleaf]

    def has(feature: str) -> bool:
        where = X86_FEATURES[feature]
        highest_leaf = cpuid(where.leaf & _EXTENDED_LEAVES)[0]
        if where.leaf > highest_leaf:
            return False
        return bool(cpuid(where.leaf, where.subleaf)[where.register] >> where.bit & 1)

    allowed_state = run_xgetbv() if has("xsave") else 0
    features = set()
    for feature, where in X86_FEATURES.items():
        if has(feature) and allowed_state & where.state == where.state:
            features.add(feature)
    return frozenset(features)


def _map_executable(code: bytes) -> int:
    page = mmap.mmap(-1, mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    page.write(code)
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    protection = mmap.PROT_READ | mmap.PROT_EXEC
    if ctypes.CDLL(None).mprotect(ctypes.c_void_p(address), ctypes.c_size_t(len(page)), protection) != 0:
        raise OSError("executable memory is not allowed")
    _pages.append(page)
    return address
