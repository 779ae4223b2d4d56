"""Windows with a compiler other than MSVC. Libraries give MSVC's flags whichever it is."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from ...errors import BuildError
from ...pack import digests
from .base import DEPENDENCY_FILE, Platform
from .windows import Windows

# The first that matches an MSVC flag says what MinGW gets in its place. "" is nothing.
_MINGW_FLAGS = {
    r"/(nologo|MD|EHsc|GS-?|Brepro|bigobj|utf-8|permissive-|wd\d+|W\d|Zc:.*|Z[7i]|Od)": "",
    r"/openmp.*": "-fopenmp",
    r"[-/]std:(.*)": r"-std=\1",
    r"/arch:AVX2": "-march=x86-64-v3",
    r"/arch:AVX512": "-march=x86-64-v4",
    r"/DLL": "-shared",
    r"/FI(.*)": r"-include\1",
    r"(?i)[-/]LIBPATH:(.*)": r"-L\1",
    r"/(O\d|[DUI].*)": r"-\1",
    r"([^\\/]+\.lib)": r"-l:\1",
}
_INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)', re.MULTILINE)
# torch/csrc/stable and torch/headeronly call only C functions, which any compiler can.
_TORCH_CPP_HEADER = re.compile(r"ATen/|c10/|torch/(?!csrc/stable/|csrc/inductor/aoti_torch/c/|headeronly/)")


def windows_with(machine: str, compiler: Sequence[str]) -> Windows:
    """Return the Windows that speaks a compiler's language."""
    name = Path(compiler[0]).stem.lower()
    if "clang-cl" in name or "--driver-mode=cl" in compiler:
        return ClangCl("win32", machine)
    if re.search(r"(g\+\+|gcc|c\+\+|clang(\+\+)?)(-[\w.]+)?$", name):
        return MinGW("win32", machine)
    return Windows("win32", machine)


class ClangCl(Windows):
    version_arguments = ("--version",)
    # It ignores /sourceDependencies.
    dependency_flags = ("/clang:-MD", f"/clang:-MF{DEPENDENCY_FILE}")

    def linker_for(self, compiler: Sequence[str]) -> str:
        folders = os.pathsep.join([os.path.dirname(compiler[0]), *os.get_exec_path()])
        linker = shutil.which("lld-link", path=folders) or shutil.which("link", path=folders)
        if linker is None:
            raise BuildError(f"no linker for {compiler[0]}.\nPut lld-link beside it, or on PATH.")
        return linker


class MinGW(Windows):
    version_arguments = ("--version",)
    object_suffix = ".o"

    def check_sources(self, op: str, sources: Sequence[str], includes: Sequence[str]) -> None:
        unread = list(map(Path, sources))
        seen = set()
        while unread:
            path = unread.pop().resolve()
            if path in seen or not path.is_file():
                continue
            seen.add(path)
            for header in _INCLUDE.findall(digests.read_source(path)):
                if _TORCH_CPP_HEADER.match(header):
                    raise BuildError(
                        f"MinGW cannot build '{op}': {path.name} includes {header}, and torch's C++ interface on "
                        "Windows is MSVC's.\nUse cl or clang-cl, or only the headers in torch/csrc/stable."
                    )
                unread += [Path(folder, header) for folder in (str(path.parent), *includes)]

    def compile_arguments(self, flags: Sequence[str], source: str, *, as_c: bool) -> list[str]:
        return Platform.compile_arguments(self, ["-DMS_WIN64", *_for_mingw(flags)], source, as_c=as_c)

    def preprocess_arguments(self, flags: Sequence[str], source: str, *, as_c: bool) -> list[str]:
        return Platform.preprocess_arguments(self, ["-DMS_WIN64", *_for_mingw(flags)], source, as_c=as_c)

    def link_command(self, compiler: Sequence[str], objects: Sequence[str], flags: Sequence[str]) -> list[str]:
        # MSVC learns Python's library from a #pragma in its headers.
        python = "-lpython{}{}".format(*sys.version_info)
        return [*compiler, *objects, *_for_mingw(flags), python, "-s", "-Wl,--no-insert-timestamp", "-o", "out.pyd"]


def _for_mingw(flags: Sequence[str]) -> list[str]:
    translated = []
    for flag in flags:
        for pattern, replacement in _MINGW_FLAGS.items():
            match = re.fullmatch(pattern, flag)
            if match:
                flag = match.expand(replacement)
                break
        if flag:
            translated.append(flag)
    return translated
