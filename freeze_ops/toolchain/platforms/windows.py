"""Windows, with MSVC."""

from __future__ import annotations

import importlib
import json
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ...errors import BuildError
from ...installed import python_include
from ...pack import NATIVE, features_of
from .base import DEPENDENCY_FILE, Platform, without_cpp_standard

_ARCH_FLAGS = {"x86-64-v3": "/arch:AVX2", "x86-64-v4": "/arch:AVX512"}
_FEATURES_OF_ARCH = {"AVX": frozenset({"avx"}), "AVX2": features_of("x86-64-v3"), "AVX512": features_of("x86-64-v4")}


class Windows(Platform):
    uses_pe = True
    has_symlinks = False
    module_suffix = ".pyd"
    object_suffix = ".obj"
    library_folder_option = "/LIBPATH:"
    compiler_names = ("cl",)
    compiler_advice = "Install Visual Studio's C++ build tools, and build from their x64 Native Tools prompt."
    version_arguments: tuple[str, ...] = ()  # cl prints its version when given nothing
    dependency_flags = ("/sourceDependencies", DEPENDENCY_FILE)
    kernel_flags = ("/O2", "/openmp")

    def __init__(self, system: str, machine: str) -> None:
        super().__init__(system, machine)
        self.module_link_flags = ("/DLL", f"/LIBPATH:{python_include().parent / 'libs'}")

    def cpu_flags(self, level: str) -> list[str]:
        if level == NATIVE:
            raise BuildError('on Windows there is no cpu = "native".\nName a level, such as x86-64-v3.')
        if level in _ARCH_FLAGS:
            return [_ARCH_FLAGS[level]]
        return []

    def features_enabled(self, compiler: Sequence[str], flags: Sequence[str]) -> frozenset[str]:
        if self.machine != "x86_64" or not flags:
            return frozenset()
        last_arch = flags[-1].partition(":")[2]
        return _FEATURES_OF_ARCH.get(last_arch, frozenset())

    def system_include_flags(self, folder: Path) -> list[str]:
        return [f"-I{folder}"]

    def module_compile_flags(self, python_include: Path) -> list[str]:
        return ["/MD", *self.system_include_flags(python_include)]

    def compile_arguments(self, flags: Sequence[str], source: str, *, as_c: bool) -> list[str]:
        language = "/Tp"
        if as_c:
            flags = without_cpp_standard(flags)
            language = "/Tc"
        outputs = [*self.dependency_flags, "/Brepro", "/Foout.obj"]
        return ["/nologo", *flags, *outputs, "/c", language + source]

    def preprocess_arguments(self, flags: Sequence[str], source: str, *, as_c: bool) -> list[str]:
        # Without #line directives, which name the workspace.
        if as_c:
            return ["/nologo", *without_cpp_standard(flags), "/EP", f"/Tc{source}"]
        return ["/nologo", *flags, "/EP", f"/Tp{source}"]

    def nvcc_host_flags(self, host_compiler: str) -> list[str]:
        return []  # it always takes cl from PATH

    def link_command(self, compiler: Sequence[str], objects: Sequence[str], flags: Sequence[str]) -> list[str]:
        return [self.linker_for(compiler), "/nologo", "/Brepro", *objects, *flags, "/out:out.pyd"]

    def linker_for(self, compiler: Sequence[str]) -> str:
        return str(Path(compiler[0]).with_name("link.exe"))

    def files_compiled(self, workspace: Path) -> list[str]:
        try:
            listed = json.loads((workspace / DEPENDENCY_FILE).read_bytes())["Data"]
        except ValueError:  # every other compiler writes a Makefile rule
            return super().files_compiled(workspace)
        return [listed["Source"], *listed["Includes"]]

    def link_folder(self, link: Path, target: Path) -> None:
        # A junction, unlike a symlink, takes no privilege.
        importlib.import_module("_winapi").CreateJunction(str(target), str(link))

    def kill_tree(self, process: subprocess.Popen[bytes]) -> None:
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)

    def interrupt(self, process: subprocess.Popen[bytes]) -> None:
        self.kill_tree(process)

    def split_command(self, text: str) -> list[str]:
        # A backslash is part of a path here.
        return [word.strip('"') for word in shlex.split(text, posix=False)]
