import json
from pathlib import Path

import pytest
from support import linux_only

from freeze_ops import BuildError, installed
from freeze_ops.binaries import Elf, manylinux_tag
from freeze_ops.pack import canonical_machine, levels_of
from freeze_ops.toolchain import capacity
from freeze_ops.toolchain.platforms import platform_for

LINUX = platform_for("linux", "x86_64")
WINDOWS = platform_for("win32", "x86_64")
MAC = platform_for("darwin", "aarch64")


@linux_only
@pytest.mark.parametrize(
    ("versions", "tag"),
    [
        ("GLIBC_2.2.5", "manylinux_2_17"),
        ("GLIBC_2.14 CXXABI_1.3.11", "manylinux_2_27"),
        ("GLIBC_2.28 GLIBCXX_3.4.22", "manylinux_2_28"),
        ("GLIBC_2.34 GLIBCXX_3.4.30", "manylinux_2_35"),
        ("GLIBC_2.38 GLIBCXX_3.4.21", "manylinux_2_38"),
        ("GLIBC_2.17 GLIBCXX_3.4.99", "linux"),
    ],
)
def test_a_wheels_tag_covers_every_family_of_symbol_versions(versions, tag):
    binary = Elf((), (), {"any": frozenset(versions.split())}, frozenset())
    assert manylinux_tag([binary], "x86_64") == f"{tag}_x86_64"


def test_levels_on_each_platform():
    assert [WINDOWS.cpu_flags(level) for level in levels_of(canonical_machine("AMD64"))] == [
        [],
        ["/arch:AVX2"],
        ["/arch:AVX512"],
    ]
    assert [MAC.cpu_flags(level) for level in levels_of(canonical_machine("arm64"))] == [["-march=armv8-a"]]
    assert LINUX.cpu_flags("x86-64-v3") == ["-march=x86-64-v3"]
    assert "avx2" in WINDOWS.features_enabled(["cl"], ["/arch:AVX2"])
    with pytest.raises(BuildError, match='on Windows there is no cpu = "native"'):
        WINDOWS.cpu_flags("native")


def test_windows_commands():
    arguments = WINDOWS.compile_arguments(["/std:c++20", "/O2"], "_src/a.c", as_c=True)
    assert arguments[-2:] == ["/c", "/Tc_src/a.c"] and "/std:c++20" not in arguments
    link = WINDOWS.link_command(["vs/cl.exe"], ["0.obj"], ["/DLL"])
    assert (Path(link[0]), link[-1], WINDOWS.module_suffix) == (Path("vs/link.exe"), "/out:out.pyd", ".pyd")


def test_macos_gets_no_flags_of_gnu_ld_and_no_elf_audit():
    assert MAC.link_command(["c++"], ["0.o"], ["-shared"]) == [
        "c++",
        "0.o",
        "-shared",
        "-Wl,-x",
        "-o",
        "out.so",
    ]
    assert "-fopenmp" not in MAC.kernel_flags and not MAC.uses_elf and not WINDOWS.uses_elf


def test_files_read_in_both_formats(tmp_path):
    (tmp_path / "out.d").write_text("out.o: a.cpp my\\ dir/b.h \\\n c$$.h d\\#.h\n")
    assert LINUX.files_compiled(tmp_path) == ["a.cpp", "my dir/b.h", "c$.h", "d#.h"]
    (tmp_path / "out.d").write_text(json.dumps({"Data": {"Source": "c:\\a.cpp", "Includes": ["c:\\b.h"]}}))
    assert WINDOWS.files_compiled(tmp_path) == ["c:\\a.cpp", "c:\\b.h"]


def test_other_processors_are_refused():
    with pytest.raises(BuildError, match="ppc64le is not supported"):
        platform_for("linux", "ppc64le")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__version__ = '2.9.0+rocm6.4'\nhip: Optional[str] = '6.4'", "ROCm build, which is not supported"),
        ("__version__ = '2.5.1'", "can patch torch 2.6 and later"),
    ],
)
def test_a_torch_that_we_cannot_serve_is_refused(tmp_path, monkeypatch, text, message):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch" / "__init__.py").touch()
    (tmp_path / "torch" / "version.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(BuildError, match=message):
        installed.require_torch()


@pytest.mark.parametrize(
    ("files", "jobs"),
    [
        ({}, 64),
        ({"proc/meminfo": "MemAvailable: 20971520 kB"}, 10),
        ({"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/cpu.max": "250000 100000"}, 3),
        (
            {
                "proc/self/cgroup": "0::/",
                "sys/fs/cgroup/cpu.max": "max 100000",
                "sys/fs/cgroup/memory.max": "1000",
            },
            1,
        ),
        ({"proc/self/cgroup": "4:memory:/", "sys/fs/cgroup/memory/memory.limit_in_bytes": str(8 << 30)}, 4),
    ],
)
def test_jobs_fit_the_container(tmp_path, monkeypatch, files, jobs):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert capacity.default_jobs(tmp_path) == jobs
