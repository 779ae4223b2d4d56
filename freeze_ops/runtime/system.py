"""Everything on the run side that differs by operating system."""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from pathlib import Path
from typing import Any, BinaryIO

from ..pack.hardware import CPU_LEVELS, X86_FEATURES, canonical_machine

# void probe(uint32 leaf, uint32 subleaf, uint32 out[4]), in the System V convention.
_CPUID = bytes.fromhex("53 4989d0 89f8 89f1 0fa2 418900 41895804 41894808 4189500c 5b c3")
# uint32 xcr0(void)
_XGETBV = bytes.fromhex("31c9 0f01d0 c3")
# Where /proc/cpuinfo spells a feature differently from GCC, once "_" and "." are ignored.
_KERNEL_NAMES = {"sse3": "pni", "sahf": "lahflm", "lzcnt": "abm", "bmi": "bmi1", "pclmul": "pclmulqdq"}
_KERNEL_NAMES |= {"rdrnd": "rdrand", "sha": "shani"}
# Windows reports one feature of each level. No CPU has that one and lacks the rest of its level,
# but for the Xeon Phi, which torch does not support.
_WINDOWS_LEVELS = {38: "x86-64-v2", 40: "x86-64-v3", 41: "x86-64-v4"}


def machine() -> str:
    if sys.platform == "win32":  # the interpreter's own, which under emulation is not the hardware's
        return "aarch64" if "ARM64" in sys.version else "x86_64"
    return canonical_machine(os.uname().machine)


def cpu_features(system: str, machine: str) -> frozenset[str]:
    if machine != "x86_64":
        return frozenset()
    if system == "win32":
        present = _kernel32().IsProcessorFeaturePresent
        levels = (level for code, level in _WINDOWS_LEVELS.items() if present(code))
        return frozenset(feature for level in levels for feature in CPU_LEVELS[level].features)
    try:
        return _ask_cpuid()
    except OSError:  # a policy such as SELinux's forbids executable memory
        return kernel_features(Path("/proc/cpuinfo").read_text())


def kernel_features(cpuinfo: str) -> frozenset[str]:
    line = next((line for line in cpuinfo.splitlines() if line.startswith("flags")), "")
    flags = set(line.replace("_", "").split())
    plain = {name: name.replace(".", "").replace("-", "") for name in X86_FEATURES}
    return frozenset(name for name in X86_FEATURES if _KERNEL_NAMES.get(name, plain[name]) in flags)


def _ask_cpuid() -> frozenset[str]:
    """Ask the CPU itself: under emulation /proc/cpuinfo describes the machine underneath."""
    import mmap

    page = mmap.mmap(-1, mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    page.write(_CPUID + _XGETBV)
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    protection = mmap.PROT_READ | mmap.PROT_EXEC
    if ctypes.CDLL(None).mprotect(ctypes.c_void_p(address), ctypes.c_size_t(len(page)), protection):
        raise OSError("executable memory is not allowed")
    probe = ctypes.CFUNCTYPE(None, ctypes.c_uint32, ctypes.c_uint32, ctypes.c_void_p)(address)

    def cpuid(leaf: int, subleaf: int = 0) -> list[int]:
        registers = (ctypes.c_uint32 * 4)()
        probe(leaf, subleaf, registers)
        return list(registers)

    leaves = {(bit.leaf, bit.subleaf) for bit in X86_FEATURES.values()}
    answers = {key: cpuid(*key) if key[0] <= cpuid(key[0] & 0x80000000)[0] else [0] * 4 for key in leaves}
    has_xgetbv = answers[1, 0][2] >> 27 & 1
    state = ctypes.CFUNCTYPE(ctypes.c_uint32)(address + len(_CPUID))() if has_xgetbv else 0
    return frozenset(
        name
        for name, bit in X86_FEATURES.items()
        if answers[bit.leaf, bit.subleaf][bit.register] >> bit.bit & 1 and state & bit.state == bit.state
    )


def driver_library(system: str) -> str:
    return "nvcuda.dll" if system == "win32" else "libcuda.so.1"


def nvml_library(system: str) -> str:
    return "nvml.dll" if system == "win32" else "libnvidia-ml.so.1"


def compiler_names(system: str) -> tuple[str, ...]:
    return ("cl",) if system == "win32" else ("c++", "g++", "clang++")


def preload(path: Path, system: str) -> None:
    """Make a library available to the ops that need it, unless one of its name is loaded already."""
    if system == "win32":
        # Since Python 3.8 an extension's DLLs are looked for only in folders added this way.
        getattr(os, "add_dll_directory")(str(path.parent))  # noqa: B009
        return
    if not is_loaded(path.name):
        ctypes.CDLL(str(path))


def is_loaded(library: str) -> bool:
    try:
        return hasattr(os, "RTLD_NOLOAD") and bool(ctypes.CDLL(library, mode=os.RTLD_NOLOAD))
    except OSError:
        return False


def is_private(folder: Path) -> bool:
    """Whether only this user can have put files in a folder."""
    if sys.platform == "win32":  # the temporary folder is per user
        return True
    status = folder.lstat()
    return status.st_uid == os.getuid() and not status.st_mode & 0o077


def user_tag() -> str:
    return str(os.getuid()) if hasattr(os, "getuid") else "user"


def is_whole(path: Path) -> bool:
    """Whether a binary is as long as its own headers say. Mapping a shorter one ends in SIGBUS.

    Freezers and code signing rewrite binaries, so neither the size nor the hash from build time holds.
    """
    with open(path, "rb") as file:
        try:
            return _stated_length(file) <= os.fstat(file.fileno()).st_size
        except (struct.error, ValueError, OverflowError, OSError):
            return False


def _stated_length(file: BinaryIO) -> int:
    def read(layout: str, offset: int) -> tuple[Any, ...]:
        file.seek(offset)
        return struct.unpack(layout, file.read(struct.calcsize(layout)))

    magic = file.read(4)
    if magic == b"\x7fELF":
        segments, sections, size, count, section_size, section_count = read("<QQ6xHHHH", 32)
        ends = [sum(read("<8xQ16xQ", segments + index * size)) for index in range(count)]
        return int(max([*ends, sections + section_size * section_count]))
    if magic[:2] == b"MZ":
        (header,) = read("<I", 0x3C)
        count, optional = read("<H12xH", header + 6)
        return int(max(sum(read("<16xII", header + 24 + optional + index * 40)) for index in range(count)))
    if magic == b"\xcf\xfa\xed\xfe":  # Mach-O
        end, offset = 0, 32
        for _ in range(min(read("<I", 16)[0], 4096)):
            command, size = read("<II", offset)
            if command == 0x19:  # LC_SEGMENT_64
                end = max(end, sum(read("<QQ", offset + 40)))
            offset += size
        return end
    if magic == b"\xca\xfe\xba\xbe":  # a universal Mach-O
        return int(max(sum(read(">8xII", 8 + index * 20)) for index in range(min(read(">I", 4)[0], 16))))
    raise ValueError("not a binary")


def _kernel32() -> Any:
    return getattr(ctypes, "windll").kernel32  # noqa: B009
