"""The commands, on an op that compiles in a moment."""

import json
import re
import shutil
import sys

import pytest
from support import TINY, Project, finished, linux_only, need, snapshot

from freeze_ops.installed import require_torch
from freeze_ops.pack import CPU_LEVELS
from freeze_ops.runtime.systems import SYSTEM
from freeze_ops.toolchain import this_platform

FEATURES = SYSTEM.cpu_features
x86_only = pytest.mark.skipif(sys.platform != "linux" or SYSTEM.machine != "x86_64", reason="needs Linux on x86-64")


def test_build_load_and_build_nothing_again(cold):
    assert "project:tiny (declared): any CPU" in cold.cli("prebuild").stdout
    value, loaded = cold.evaluate("[load('Tiny').value(), freeze_ops.loaded()]")
    assert (value, loaded) == (
        42,
        [["tiny", "project", "any CPU", str(cold.pack / cold.manifest.files[0].path)]],
    )
    again = cold.python("-X", "importtime", "-m", "freeze_ops", "prebuild")
    assert "nothing to compile" in again.stdout and not re.search(r"\| +torch$", again.stderr, re.M)
    assert cold.cli("path", "pack").stdout.strip() == str(cold.pack)
    assert cold.cli("path", "cache").stdout.strip() == str(cold.cache)


def test_load_unfrozen_builds_into_the_cache(cold):
    assert str(cold.cache) in cold.python("app.py").stdout
    assert not cold.pack.exists() and not cold.compiles()


def test_build_pack(tiny, tmp_path):
    code = f"import freeze_ops; print(freeze_ops.build_pack('tiny', out={str(tmp_path / 'out')!r}, jobs=1))"
    assert tiny.python("-c", code).stdout.strip() == str(tmp_path / "out")
    assert tiny.evaluate("load('tiny').value()", tmp_path / "out") == 42


@x86_only
def test_native_becomes_three_levels_and_the_best_is_loaded(tiny):
    tiny.settings(TINY + 'cflags = "-O2 -march=native"')
    tiny.cli("prebuild")
    assert [variant.cpu for variant in tiny.manifest.ops[0].variants] == [
        "x86-64-v2",
        "x86-64-v3",
        "x86-64-v4",
    ]
    best = [
        simd
        for simd, level in zip(["plain", "avx2", "avx512"], CPU_LEVELS.values(), strict=False)
        if level.features <= FEATURES
    ][-1]
    assert tiny.evaluate("load('tiny').simd()") == best
    tiny.cli("prebuild", "--cpu", "v2")
    assert tiny.evaluate("load('tiny').simd()") == "plain" and len(list((tiny.pack / "ops").iterdir())) == 1
    tiny.cli("prebuild", "--cpu", "native")
    assert set(tiny.manifest.ops[0].variants[0].cpu_features) >= FEATURES & CPU_LEVELS["x86-64-v4"].features


@x86_only
def test_an_explicit_instruction_set_is_checked_before_loading(tiny):
    tiny.settings(TINY + 'cflags = ["-mavx2"]')
    tiny.cli("prebuild")
    code = "import freeze_ops; freeze_ops.install(); freeze_ops.load('tiny')"
    result = finished([need("qemu-x86_64-static"), "-cpu", "Nehalem", sys.executable, "-c", code], 1, cwd=tiny.root)
    assert "OpUnavailableError: no build of 'tiny'" in result.stderr and "lacks avx, avx2" in result.stderr


@pytest.mark.parametrize(
    ("settings", "arguments", "status", "message"),
    [
        (TINY, ["--ops", "tinny,tiny"], 2, "no op named 'tinny'.\nDid you mean tiny"),
        (TINY.replace("tiny.cpp", "gone.cpp"), [], 2, "source gone.cpp, which does not exist"),
        (TINY.replace("tiny.cpp", "tiny.h"), [], 2, "which is not one of"),
        (TINY, ["--cpu", "pentium"], 2, "expected some of x86-64-v2"),
        (TINY, ["--accelerator", "rocm"], 2, "not supported"),
        (TINY, ["--out", "."], 2, "not a pack's"),
        (TINY, ["--out", "tiny.h"], 2, "is a file"),
        (TINY, ["--compiler-launcher", "no-such-launcher"], 1, "is not a program"),
        ("[freeze-ops]\nops = []", [], 2, "Write [tool.freeze-ops]"),
        ("[tool.freeze-ops]\nops = []", [], 2, "turns freeze-ops off"),
    ],
    ids=range(10),
)
def test_bad_input_is_refused_before_anything_changes(tiny, settings, arguments, status, message):
    tiny.settings(settings)
    before = snapshot(tiny.root)
    result = tiny.cli("prebuild", *arguments, status=status)
    assert message in result.stderr and "compiling" not in result.stderr and snapshot(tiny.root) == before


def test_a_missing_compiler(tiny):
    assert "no C++ compiler: CXX names nowhere" in tiny.cli("prebuild", status=1, CXX="nowhere").stderr


@pytest.mark.parametrize("name", ["ops/notes.txt", "lib/libmine.so.1", "notes.txt"])
def test_a_users_file_in_the_pack_is_never_deleted(tiny, name):
    tiny.cli("prebuild")
    mine = tiny.write(f"build/freeze-ops/{name}", "mine")
    assert mine.name in tiny.cli("prebuild", status=2).stderr and mine.read_text() == "mine"


def test_the_last_prebuilds_folder_moves_with_the_project(tiny, tmp_path):
    for _ in range(2):
        tiny.cli("prebuild", "--out", "build")
    moved = Project(shutil.move(tiny.root, tmp_path / "moved"))
    assert moved.cli("path", "pack").stdout.strip() == str(moved.root / "build")
    moved.settings('[tool.freeze-ops]\nprebuilt = "build"')
    assert str(moved.root / "build") in moved.python("app.py").stdout


def test_a_compile_error_shows_the_op_the_errors_and_the_log(tiny):
    tiny.cli("prebuild")
    before = snapshot(tiny.pack)
    tiny.write("tiny.h", "#define BASE undeclared_thing")
    message = tiny.cli("prebuild", status=1).stderr
    assert "project:tiny" in message and "undeclared_thing" in message and "_src" not in message
    with open(message.rpartition("The whole log is ")[2].strip()) as log:
        assert "undeclared_thing" in log.read()
    assert snapshot(tiny.pack) == before


def test_list(tiny):
    rows = {(row["provider"], row["name"]): row for row in json.loads(tiny.cli("list", "--json").stdout)["ops"]}
    assert rows["project", "tiny"]["buildable"] and rows["builtin", "fused_adam"]["buildable"]
    assert re.search(r"tiny +project +yes: any CPU", tiny.cli("list").stdout)


def test_a_pack_for_another_python_is_refused_at_run_time_and_as_prebuilt(tiny):
    tiny.cli("prebuild")
    manifest = tiny.pack / "manifest.json"
    manifest.write_text(manifest.read_text().replace("cpython-3", "cpython-4"))
    code = "import freeze_ops; freeze_ops.install(); freeze_ops.load('tiny')"
    assert "built for Python cpython-4" in tiny.python("-c", code, status=1).stderr
    assert "was built for python cpython-4" in tiny.cli("wheel", status=1, FREEZE_OPS_PREBUILT=tiny.pack).stderr


def test_cache_shows_and_prunes(cold):
    cold.cli("prebuild")
    assert re.search(r"steps +3 ", cold.cli("cache").stdout)
    assert "removed 0.00 MB" in cold.cli("cache", "prune").stdout and not cold.compiles()
    assert "steps" not in cold.cli("cache", "prune", "--max-size", "0").stdout
    assert cold.evaluate("load('tiny').value()") == 42
    cold.cli("cache", "--max-size", "lots", status=2)


@linux_only
class TestAudit:
    def test_an_unresolved_symbol(self, tiny):
        tiny.write("tiny.h", "int elsewhere(int);\n#define BASE elsewhere(1)")
        assert "nothing defines elsewhere(int)" in tiny.cli("prebuild", status=1).stderr

    def test_no_module_inside(self, tiny):
        tiny.write("tiny.cpp", "int nothing;")
        assert "does not define PyInit_tiny" in tiny.cli("prebuild", status=1).stderr

    @pytest.mark.parametrize("soname", [[], ["-Wl,-soname,libhelper.so"]])
    def test_a_library_travels_in_the_pack(self, tiny, tmp_path, soname):
        from freeze_ops.binaries import read_elf

        source = tiny.write("vendor/helper.cpp", "int helper() { return 100; }")
        finished(["c++", "-shared", "-fPIC", source, *soname, "-o", source.with_name("libhelper.so")])
        tiny.write("tiny.h", "int helper();\n#define BASE helper()")
        tiny.settings(TINY + f'ldflags = ["-Lvendor", "-lhelper", "-Wl,-rpath,{source.parent}"]')
        tiny.cli("prebuild")
        moved = shutil.move(tiny.pack, tmp_path / "moved")
        shutil.rmtree(source.parent)
        assert tiny.evaluate("load('tiny').value()", moved) == 102
        assert read_elf(next(moved.glob("ops/*"))).rpaths == ("$ORIGIN/../lib",)

    def test_a_compiler_that_adds_its_own_rpath(self, tiny):
        wrapper = tiny.write("cxx", '#!/bin/sh\nexec c++ "$@" -Wl,-rpath,/the/build/machine\n')
        wrapper.chmod(0o755)
        tiny.cli("prebuild", CXX=wrapper)
        assert b"/the/build" not in next(tiny.pack.glob("ops/*")).read_bytes()
        assert tiny.evaluate("load('tiny').value()") == 42

    def test_openmp_is_torchs(self, tiny):
        tiny.write("tiny.h", "#include <omp.h>\n#define BASE omp_get_num_threads()")
        tiny.settings(TINY + 'cflags = "-fopenmp"\nldflags = "-fopenmp"')
        tiny.cli("prebuild")
        value, maps = tiny.evaluate("[load('tiny').value(), open('/proc/self/maps').read()]")
        assert value == 3 and all("/torch/lib/" in word for word in maps.split() if "libgomp" in word)

    def test_the_glibc_setting_names_the_file(self, tiny):
        tiny.write("tiny.h", "#include <sys/random.h>\n#define BASE getrandom(nullptr, 0, 0)")
        assert re.search(r"ops/tiny\S+: 2.25", tiny.cli("prebuild", "--glibc", "2.17", status=1).stderr)
        tiny.cli("prebuild", "--glibc", "2.28")


@linux_only
def test_awkward_paths_stay_text_and_packs_are_reproducible(tiny, tmp_path, torch_answers):
    name = "a b $HOME $(touch x) 'q' \"é日\" #;"
    odd = Project(tmp_path / name, "tiny", FREEZE_OPS_CACHE=tmp_path / f"{name} cache")
    shutil.copytree(torch_answers, tmp_path / f"{name} cache/v1/answers")
    for project in (tiny, odd):
        (project.root / "tiny.cpp").rename(project.root / "my $op é.cpp")
        (project.root / "in $c").mkdir()
        (project.root / "tiny.h").rename(project.root / "in $c/tiny.h")
        project.settings(
            TINY.replace("tiny.cpp", "my $op é.cpp")
            + "include-dirs = 'in $c'\ncflags = ['-DEXTRA=sizeof(\"$(a) `b`;\")']"
        )
        project.cli("prebuild")
    assert odd.evaluate("[load('tiny').value(), load('tiny').source()]") == [50, "_src/my $op é.cpp"]
    assert snapshot(odd.pack) == snapshot(tiny.pack) and not odd.compiles()
    assert not any(
        path.encode() in content for path in (str(tmp_path), sys.prefix) for content in snapshot(odd.pack).values()
    )


def test_cuda_with_a_cpu_only_torch(tiny):
    if require_torch().states("cuda"):
        pytest.skip("needs a CPU-only torch")
    message = tiny.cli("prebuild", "--accelerator", "cuda", status=1).stderr
    assert "is a CPU-only build" in message and not tiny.pack.exists()


def test_where_no_link_can_be_made_as_on_fat(command, tiny, monkeypatch):
    def refuse(self, link, target):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(type(this_platform()), "link_folder", refuse)
    for base in (60, 70):
        tiny.write("tiny.h", f"#define BASE {base}")
        command("prebuild")
        assert tiny.evaluate("load('tiny').value()") == base + 2
