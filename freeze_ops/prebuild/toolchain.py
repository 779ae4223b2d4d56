"""The C++ compiler."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import BuildError
from ..pack.hardware import CPU_LEVELS, X86_FEATURES
from .files import file_digest, key_of
from .platforms import Platform, split_command

_LAUNCHERS = ("ccache", "sccache", "distcc", "icecc", "buildcache")
# The compiler reads these by itself.
COMPILER_VARIABLES = (
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "C_INCLUDE_PATH",
    "LIBRARY_PATH",
    "COMPILER_PATH",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "INCLUDE",
    "LIB",
    "CL",
)
_MACROS = {"cx16": "GCC_HAVE_SYNC_COMPARE_AND_SWAP_16", "sahf": "LAHF_SAHF__"}


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    launcher: tuple[str, ...]
    identity: str


def find_compiler(platform: Platform, launcher: Sequence[str] = ()) -> Compiler:
    chosen = os.environ.get("CXX", "").strip()
    try:
        words = [chosen] if os.path.isfile(chosen) else split_command(chosen)
    except ValueError as error:
        raise BuildError(f"CXX is {chosen!r}, which cannot be split into words: {error}.") from None
    if len(words) > 1 and Path(words[0]).stem in _LAUNCHERS:
        launcher, words = launcher or words[:1], words[1:]
    path = next(filter(None, map(shutil.which, words[:1] or platform.compilers)), None)
    if path is None:
        found = f"CXX names {words[0]}, which is not a program" if words else "there is none on PATH"
        raise BuildError(f"no C++ compiler: {found}.\n{platform.compiler_advice}")
    if launcher:
        program = shutil.which(launcher[0])
        if program is None:
            raise BuildError(f"the compiler launcher {launcher[0]} is not a program.\nInstall it, or unset it.")
        launcher = [os.path.abspath(program), *launcher[1:]]
    command = (os.path.abspath(path), *words[1:])
    version = ask([*command, *platform.version_arguments])
    variables = [os.environ.get(name) for name in COMPILER_VARIABLES]
    return Compiler(command, tuple(launcher), key_of(version, file_digest(path), words[1:], variables))


def ask(command: Sequence[str], *, check: bool = True) -> str:
    """What a tool prints, in English."""
    try:
        result = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, "LC_ALL": "C"},
            timeout=120,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BuildError(f"{command[0]} cannot be run: {error}.") from None
    printed = os.fsdecode(result.stdout)
    if check and result.returncode:
        raise BuildError(f"`{' '.join(command)}` failed with status {result.returncode}:\n{printed[-2000:]}")
    return printed


def instruction_flags(flags: Sequence[str]) -> list[str]:
    words = (word for flag in flags for word in re.split(r"[,=](?=[-/])", flag))
    return [word for word in words if re.fullmatch(r"-m(?!axrregcount)[\w.=+-]+|[-/]arch:\w+", word)]


def features_enabled(compiler: Compiler, platform: Platform, flags: Sequence[str]) -> frozenset[str]:
    """The CPU features that code compiled with these -m flags may use. The compiler knows best."""
    if platform.machine != "x86_64":
        return frozenset()
    if platform.is_msvc:
        sets = {"AVX": frozenset({"avx"}), "AVX2": CPU_LEVELS["x86-64-v3"].features}
        sets["AVX512"] = CPU_LEVELS["x86-64-v4"].features
        return sets.get(flags[-1].partition(":")[2], frozenset()) if flags else frozenset()
    macros = set(ask([*compiler.command, *flags, "-x", "c++", "-dM", "-E", os.devnull]).split())
    spelled = {name: _MACROS.get(name, re.sub(r"[.-]", "_", name.upper()) + "__") for name in X86_FEATURES}
    return frozenset(name for name, macro in spelled.items() if f"__{macro}" in macros)
