"""Windows' other compilers, and the search for an op's DLLs. tests/platforms runs both under Wine."""

from types import SimpleNamespace

import pytest
from support import Project

from freeze_ops.binaries.pe import Pe
from freeze_ops.errors import BuildError
from freeze_ops.prebuild.audit import pe_audit
from freeze_ops.toolchain.platforms.windows_compilers import windows_with


@pytest.mark.parametrize(
    ("compiler", "kind"),
    [
        (["cl.exe"], "Windows"),
        (["llvm/clang-cl.exe"], "ClangCl"),
        (["clang", "--driver-mode=cl"], "ClangCl"),
        (["g++"], "MinGW"),
        (["x86_64-w64-mingw32-g++-posix.exe"], "MinGW"),
    ],
)
def test_a_compiler_is_known_by_its_name(compiler, kind):
    assert type(windows_with("x86_64", compiler)).__name__ == kind


def test_mingw_is_given_msvcs_flags_in_its_own_words():
    mingw = windows_with("x86_64", ["g++"])
    arguments = mingw.compile_arguments(["/nologo", "/O2", "/openmp", "/arch:AVX2", "/DA=/b"], "a.cpp", as_c=False)
    assert arguments[:5] == ["-DMS_WIN64", "-O2", "-fopenmp", "-march=x86-64-v3", "-DA=/b"]
    link = mingw.link_command(["g++"], ["0.o"], ["/DLL", "/LIBPATH:my libs", "third.lib"])
    assert link[:5] == ["g++", "0.o", "-shared", "-Lmy libs", "-l:third.lib"]


def test_mingw_is_refused_for_torchs_cpp_interface_even_through_a_header(tmp_path):
    mingw, write = windows_with("x86_64", ["g++"]), Project(tmp_path).write
    sources, includes = [str(write("op.cpp", '#include "own.h"'))], [str(tmp_path / "include")]
    write("include/own.h", '#include "own.h"\n#include <torch/csrc/stable/library.h>')
    mingw.check_sources("op", sources, includes)
    write("include/own.h", " # include <ATen/ATen.h>")
    with pytest.raises(BuildError, match=r"MinGW cannot build 'op': own\.h includes ATen/ATen\.h"):
        mingw.check_sources("op", sources, includes)


@pytest.fixture
def examine(tmp_path, monkeypatch):
    """Audits op.pyd among files that each list their imports, with a ? before one that is delay-loaded."""

    def read_pe(path):
        names = path.read_text().split()
        delayed = tuple(name[1:] for name in names if name[0] == "?")
        return Pe(tuple(name for name in names if name[0] != "?"), delayed, frozenset({"PyInit_op"}))

    monkeypatch.setattr(pe_audit, "read_pe", read_pe)
    monkeypatch.setenv("SYSTEMROOT", str(tmp_path / "Windows"))
    context = SimpleNamespace(
        torch=SimpleNamespace(folder=tmp_path / "site/torch"), compiler=SimpleNamespace(command=[tmp_path / "vs/cl"])
    )

    def examine(files, name="op"):
        for path, imports in files.items():
            Project(tmp_path).write(path, imports)
        commands = SimpleNamespace(recipe=SimpleNamespace(name=name), library_folders=lambda: [tmp_path / "sdk/lib"])
        binary = SimpleNamespace(commands=commands, output=SimpleNamespace(path=tmp_path / "op.pyd"))
        return pe_audit.PeAudit(context).examine(binary, True, ())

    return examine


def test_each_dll_that_windows_lacks_is_shipped_after_those_that_it_needs(examine, tmp_path):
    findings = examine(
        {
            "op.pyd": "KERNEL32.dll python311.dll c10.dll third.dll libiomp5md.dll ?optional.dll",
            "sdk/bin/third.dll": "VCOMP140.DLL third.dll",
            "Windows/System32/KERNEL32.dll": "",
            "Windows/System32/VCOMP140.DLL": "",
            "site/torch/lib/libiomp5md.dll": "",
            "vs/libiomp5md.dll": "",
        }
    )
    shipped = ("Windows/System32/VCOMP140.DLL", "sdk/bin/third.dll")
    assert findings.other_libraries == tuple(str(tmp_path / path) for path in shipped)
    assert findings.package_libraries == ("torch/lib/libiomp5md.dll",)
    assert findings.needs_torch and not findings.needs_driver


def test_a_missing_dll_is_named_with_what_needs_it(examine):
    with pytest.raises(BuildError, match=r"it needs lost\.dll for third\.dll, which cannot be found"):
        examine({"op.pyd": "third.dll", "sdk/lib/third.dll": "lost.dll"})


def test_a_module_must_export_its_own_init_function(examine):
    with pytest.raises(BuildError, match="PyInit_other"):
        examine({"op.pyd": ""}, name="other")
