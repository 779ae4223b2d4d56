"""Which compiler flags describe the machine, and so belong to the Target rather than to the op."""

from __future__ import annotations

import re
from collections.abc import Iterable

_NATIVE = re.compile(r"-m(arch|cpu|tune)=native|-xHost")
# DeepSpeed's builders pick one of these from the CPU that they run on.
SIMD_DEFINES = ("-D__SCALAR__", "-D__AVX256__", "-D__AVX512__", "-D__NEON__", "-D__SVE__")
_ARCH_OPTIONS = ("-gencode", "--generate-code", "-arch", "--gpu-architecture", "-code", "--gpu-code")
_THREAD_OPTIONS = ("--threads", "-t")
_HOST_OPTIONS = ("-Xcompiler", "--compiler-options")


def is_native(flag: str) -> bool:
    return bool(_NATIVE.fullmatch(flag))


def asks_for_native(flags: Iterable[str]) -> bool:
    """Whether these flags build for the instructions of the CPU that runs the compiler."""
    words = (word for flag in flags for word in re.split(r"[, ]|^--?[A-Za-z-]{9,}=", flag))
    return any(is_native(word) and "tune" not in word for word in words)


def without_cpu_flags(flags: Iterable[str]) -> list[str]:
    return [flag for flag in flags if not is_native(flag)]


def without_gpu_flags(flags: Iterable[str]) -> list[str]:
    """nvcc's flags less its architectures, its thread count and any native flag for the host compiler."""
    kept: list[str] = []
    rest = iter(flags)
    for flag in rest:
        option, equals, value = flag.partition("=")
        if option in _ARCH_OPTIONS + _THREAD_OPTIONS:
            if not equals:
                next(rest, None)
        elif option in _HOST_OPTIONS:
            words = without_cpu_flags(re.split(r"[, ]+", value if equals else next(rest, "")))
            if words:
                kept += [option, ",".join(words)]
        elif not is_native(flag):
            kept.append(flag)
    return kept


def split_paths(flags: Iterable[str], options: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Take the values of options such as -I out of a command. Returns (the other flags, the values)."""
    others: list[str] = []
    values: list[str] = []
    rest = iter(flags)
    for flag in rest:
        option = next((option for option in options if flag.startswith(option)), None)
        if option is None:
            others.append(flag)
        else:
            values.append(flag[len(option) :] or next(rest, ""))
    return others, values


def split_rpaths(flags: Iterable[str]) -> tuple[list[str], list[str]]:
    """Take run-time search folders out of a link command. Returns (the other flags, the folders)."""
    others: list[str] = []
    folders: list[str] = []
    awaiting_folder = False
    for flag in flags:
        if not flag.startswith("-Wl,"):
            others.append(flag)
            continue
        kept = []
        for word in flag.split(",")[1:]:
            option, equals, value = word.partition("=")
            if awaiting_folder:
                folders += word.split(":")
                awaiting_folder = False
            elif option in ("-rpath", "--rpath", "-R"):
                folders += value.split(":") if equals else []
                awaiting_folder = not equals
            else:
                kept.append(word)
        if kept:
            others.append(",".join(["-Wl", *kept]))
    return others, folders
