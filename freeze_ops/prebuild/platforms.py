"""Everything on the build side that differs by operating system."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import BuildError
from ..pack.hardware import NATIVE, levels_of

DEPENDENCY_FILE = "out.d"
_MSVC_ARCH = {"x86-64-v3": ["/arch:AVX2"], "x86-64-v4": ["/arch:AVX512"]}


@dataclass(frozen=True)
class Platform:
    system: str
    machine: str

    def check_supported(self) -> None:
        if self.system not in ("linux", "win32", "darwin") or not levels_of(self.machine):
            raise BuildError(
                f"{self.system} on {self.machine} is not supported.\n"
                "freeze-ops builds on Linux, Windows and macOS, for x86-64 and 64-bit Arm."
            )

    @property
    def is_msvc(self) -> bool:
        return self.system == "win32"

    @property
    def is_elf(self) -> bool:
        return self.system == "linux"

    @property
    def module_suffix(self) -> str:
        return ".pyd" if self.is_msvc else ".so"

    @property
    def object_suffix(self) -> str:
        return ".obj" if self.is_msvc else ".o"

    @property
    def compilers(self) -> tuple[str, ...]:
        return ("cl",) if self.is_msvc else ("c++", "g++", "clang++")

    @property
    def compiler_advice(self) -> str:
        if self.is_msvc:
            return "Install Visual Studio's C++ build tools, and build from their x64 Native Tools prompt."
        return "Run `xcode-select --install`." if self.system == "darwin" else "Install g++, or name one in CXX."

    @property
    def version_arguments(self) -> list[str]:
        return [] if self.is_msvc else ["--version"]  # cl prints its version when given nothing

    @property
    def kernel_flags(self) -> tuple[str, ...]:
        """For the built-in ops: optimised, vectorised and threaded."""
        if self.is_msvc:
            return ("/O2", "/openmp")
        threads = () if self.system == "darwin" else ("-fopenmp",)  # Apple's clang has no OpenMP
        return ("-O3", "-fno-math-errno", "-fopenmp-simd", "-fvisibility=hidden", *threads)

    def cpu_flags(self, level: str) -> list[str]:
        if self.is_msvc:
            if level == NATIVE:
                raise BuildError('MSVC cannot build for cpu = "native".\nName a level, such as x86-64-v3.')
            return _MSVC_ARCH.get(level, [])
        if level == NATIVE and self.machine == "aarch64":
            return ["-mcpu=native"]
        return [f"-march={level}"] if level else []

    def plain_flags(self, python_include: Path) -> tuple[list[str], list[str]]:
        """The compile and link flags of an extension module that does not use torch."""
        if self.is_msvc:
            return ["/MD", f"-I{python_include}"], ["/DLL", f"/LIBPATH:{python_include.parent / 'libs'}"]
        lookup = ["-undefined", "dynamic_lookup"] if self.system == "darwin" else []
        return ["-fPIC", "-isystem", str(python_include)], ["-shared", *lookup]

    def compile_arguments(self, flags: Sequence[str], source: str, *, as_c: bool) -> list[str]:
        if as_c:
            flags = [flag for flag in flags if not re.match(r"[-/]std[=:](c|gnu)\+\+", flag)]
        if self.is_msvc:
            kind = "/Tc" if as_c else "/Tp"
            output = ["/sourceDependencies", DEPENDENCY_FILE, "/Brepro", "/Foout.obj"]
            return ["/nologo", *flags, *output, "/c", kind + source]
        language = ["-x", "c"] if as_c else []
        # The binary is stripped, so debug information would only cost time.
        return [*flags, "-g0", "-MD", "-MF", DEPENDENCY_FILE, *language, "-c", source, "-o", "out.o"]

    def link_command(self, compiler: Sequence[str], objects: Sequence[str], flags: Sequence[str]) -> list[str]:
        if self.is_msvc:
            linker = str(Path(compiler[0]).with_name("link.exe"))
            return [linker, "/nologo", "/Brepro", *objects, *flags, "/out:out.pyd"]
        if self.system == "darwin":
            return [*compiler, *objects, *flags, "-Wl,-x", "-o", "out.so"]
        # --trace lists the libraries read. DT_RPATH, unlike DT_RUNPATH, serves their dependencies too.
        tidy = ["-s", "-Wl,--trace,--disable-new-dtags,-rpath,$ORIGIN/../lib"]
        return [*compiler, *objects, *flags, *tidy, "-o", "out.so"]

    def files_read(self, workspace: Path, printed: str, *, is_link: bool) -> list[str]:
        if is_link:
            names = (re.sub(r"^\((.*)\)[^/]*$|^-l\S+ \((.*)\)$", r"\1\2", line) for line in printed.splitlines())
            return [name for name in dict.fromkeys(names) if self.is_elf and os.path.isfile(workspace / name)]
        text = os.fsdecode((workspace / DEPENDENCY_FILE).read_bytes())
        if text.lstrip("\ufeff").startswith("{"):
            found = json.loads(text.lstrip("\ufeff"))["Data"]
            return [found["Source"], *found["Includes"]]
        rule = re.split(r":\s", re.sub(r"\\\r?\n", " ", text), maxsplit=1)[-1]
        words = re.findall(r"(?:\\[ #]|\S)+", rule)
        return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


def link_folder(link: Path, target: Path) -> None:
    if sys.platform == "win32":
        import _winapi

        _winapi.CreateJunction(str(target), str(link))  # unlike a symlink, it takes no privilege
    else:
        link.symlink_to(target, target_is_directory=True)


def kill_tree(process: subprocess.Popen[bytes]) -> None:
    """Stop a compiler, which was started in a session of its own, and whatever it started."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def split_command(text: str) -> list[str]:
    if sys.platform == "win32":  # where a backslash is part of a path
        return [word.strip('"') for word in shlex.split(text, posix=False)]
    return shlex.split(text)
