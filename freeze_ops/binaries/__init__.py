"""Reading built binaries without loading them."""

from .elf import Elf, read_elf, read_needed, read_symbols, strippable_share
from .fatbin import read_gpu_archs
from .floors import check_glibc, dotted, manylinux_tag
from .pe import read_pe

__all__ = [
    "Elf",
    "check_glibc",
    "dotted",
    "manylinux_tag",
    "read_elf",
    "read_gpu_archs",
    "read_needed",
    "read_pe",
    "read_symbols",
    "strippable_share",
]
