"""Which compiler flags describe the machine, and so belong to the Target rather than to the op."""

from __future__ import annotations

import re
from collections.abc import Iterable

# A library that asks for -march=native may add one of these, after looking at the CPU that it runs on.
SIMD_DEFINES = ("-D__SCALAR__", "-D__AVX256__", "-D__AVX512__", "-D__NEON__", "-D__SVE__")
INCLUDE_OPTIONS = ("-I", "-isystem")
LIBRARY_OPTIONS = ("-L", "/LIBPATH:")
# Options to which a path can be attached.
PATH_OPTIONS = (
    *INCLUDE_OPTIONS,
    *LIBRARY_OPTIONS,
    *("-iquote", "-idirafter", "-include", "-imacros", "-B", "-T", "@", "/I", "/FI", "/DEF:", "-LIBPATH:", "/libpath:"),
)

_NATIVE = re.compile(r"-m(arch|cpu|tune)=native|-xHost")
# What separates the flags that nvcc passes on to the host compiler, as in -Xcompiler=-O3,-march=native.
_FORWARDING = re.compile(r"[, ]|^--?[A-Za-z-]{9,}=")
_ARCH_OPTIONS = ("-gencode", "--generate-code", "-arch", "--gpu-architecture", "-code", "--gpu-code")
_THREAD_OPTIONS = ("--threads", "-t")
_HOST_OPTIONS = ("-Xcompiler", "--compiler-options")
_RPATH_OPTIONS = ("-rpath", "--rpath", "-R")


def is_native(flag: str) -> bool:
    """Return whether a flag refers to the CPU that runs the compiler."""
    return bool(_NATIVE.fullmatch(flag))


def asks_for_native(flags: Iterable[str]) -> bool:
    """Return whether these flags allow every instruction of the CPU that runs the compiler."""
    for flag in flags:
        for word in _FORWARDING.split(flag):
            if is_native(word) and "tune" not in word:
                return True
    return False


def without_cpu_flags(flags: Iterable[str]) -> list[str]:
    """Return the flags that do not refer to the CPU that runs the compiler."""
    return [flag for flag in flags if not is_native(flag)]


def without_gpu_flags(flags: Iterable[str]) -> list[str]:
    """Return nvcc's flags, except its architectures, its thread count and native flags for the host compiler."""
    kept: list[str] = []
    remaining = iter(flags)
    for flag in remaining:
        option, equals, value = flag.partition("=")
        if option not in (*_ARCH_OPTIONS, *_THREAD_OPTIONS, *_HOST_OPTIONS):
            if not is_native(flag):
                kept.append(flag)
            continue
        if not equals:
            value = next(remaining, "")
        if option in _HOST_OPTIONS:
            host_flags = without_cpu_flags(re.split(r"[, ]+", value))
            if host_flags:
                kept += [option, ",".join(host_flags)]
    return kept


def split_paths(flags: Iterable[str], options: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Take options such as -I out of a command. Return the other flags, and those options' values."""
    others: list[str] = []
    values: list[str] = []
    remaining = iter(flags)
    for flag in remaining:
        option = leading_option(flag, options)
        if not option:
            others.append(flag)
        elif flag == option:
            values.append(next(remaining, ""))
        else:
            values.append(flag.removeprefix(option))
    return others, values


def with_values_attached(flags: Iterable[str], options: tuple[str, ...]) -> list[str]:
    """Return a command in which each of these options is one word with its value."""
    joined: list[str] = []
    for flag in flags:
        if joined and joined[-1] in options:
            joined[-1] += flag
        else:
            joined.append(flag)
    return joined


def leading_option(flag: str, options: tuple[str, ...]) -> str:
    """Return the option that a flag starts with, or ""."""
    for option in options:
        if flag.startswith(option):
            return option
    return ""


def split_rpaths(flags: Iterable[str]) -> tuple[list[str], list[str]]:
    """Take run-time search folders out of a link command. Return the other flags, and the folders."""
    others: list[str] = []
    folders: list[str] = []
    folder_is_next = False
    for flag in flags:
        if not flag.startswith("-Wl,"):
            others.append(flag)
            continue
        kept = []
        for word in flag.split(",")[1:]:
            option, equals, value = word.partition("=")
            if folder_is_next:
                folders += word.split(":")
                folder_is_next = False
            elif option not in _RPATH_OPTIONS:
                kept.append(word)
            elif equals:
                folders += value.split(":")
            else:
                folder_is_next = True
        if kept:
            others.append(",".join(["-Wl", *kept]))
    return others, folders
