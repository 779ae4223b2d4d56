"""Finding the C++ compiler."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..cache import key_of
from ..errors import BuildError
from ..files import file_digest
from .platforms import Platform, platform_with
from .programs import output_of

LAUNCHERS = ("ccache", "sccache", "distcc", "icecc", "buildcache")
# The compiler reads these by itself.
_COMPILER_VARIABLES = (
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "C_INCLUDE_PATH",
    "LIBRARY_PATH",
    "COMPILER_PATH",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "GCC_EXEC_PREFIX",
    "CCC_OVERRIDE_OPTIONS",
    "SOURCE_DATE_EPOCH",
    "LD_RUN_PATH",
    "LDEMULATION",
    "GNUTARGET",
    "SDKROOT",
    "MACOSX_DEPLOYMENT_TARGET",
    "INCLUDE",
    "LIB",
    "CL",
    "_CL_",
    "LINK",
    "_LINK_",
)
_INSTRUCTION_FLAG = re.compile(r"-m(?!axrregcount)[\w.=+-]+|[-/]arch:\w+")


class Compiler(NamedTuple):
    # Its absolute path, and any flags that `$CXX` puts after it.
    command: tuple[str, ...]
    # A program such as ccache to run it through, or ().
    launcher: tuple[str, ...]
    # Differs for any compiler that could give other output.
    identity: str


def find_compiler(platform: Platform, launcher: Sequence[str] = ()) -> Compiler:
    """Return the compiler that `$CXX` names, or else the platform's usual one."""
    words = _words_of_cxx(platform)
    if len(words) > 1 and Path(words[0]).stem in LAUNCHERS:  # as in CXX="ccache g++"
        launcher = launcher or words[:1]
        words = words[1:]
    path = _locate_compiler(platform, words)
    own_flags = words[1:]
    located_launcher = _locate_launcher(launcher)

    command = (os.path.abspath(path), *own_flags)
    version = output_of([*command, *platform_with(command, platform).version_arguments])
    variables = list(map(os.environ.get, _COMPILER_VARIABLES))
    return Compiler(command, located_launcher, key_of(version, file_digest(path), own_flags, variables))


def instruction_flags(flags: Sequence[str]) -> list[str]:
    """Return the flags that choose CPU instructions, such as -mavx2, also from inside nvcc's -Xcompiler."""
    found: list[str] = []
    for flag in flags:
        words = re.split(r"[,=](?=[-/])", flag)
        found += filter(_INSTRUCTION_FLAG.fullmatch, words)
    return found


def _words_of_cxx(platform: Platform) -> list[str]:
    chosen = os.environ.get("CXX", "").strip()
    if os.path.isfile(chosen):  # its path may hold spaces
        return [chosen]
    try:
        return platform.split_command(chosen)
    except ValueError as error:
        raise BuildError(f"CXX is {chosen!r}, which cannot be split into words: {error}.") from None


def _locate_compiler(platform: Platform, words: list[str]) -> str:
    for name in words[:1] or platform.compiler_names:
        path = shutil.which(name)
        if path:
            return path
    problem = f"CXX names {words[0]}, which is not a program" if words else "there is none on PATH"
    raise BuildError(f"no C++ compiler: {problem}.\n{platform.compiler_advice}")


def _locate_launcher(launcher: Sequence[str]) -> tuple[str, ...]:
    if not launcher:
        return ()
    program = shutil.which(launcher[0])
    if program is None:
        raise BuildError(f"the compiler launcher {launcher[0]} is not a program.\nInstall it, or unset it.")
    return (os.path.abspath(program), *launcher[1:])
