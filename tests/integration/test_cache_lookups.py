"""The cache never gives a binary that a build from nothing would not."""

import os
import random
import shutil

import pytest
from support import TINY, finished, linux_only, need, slow_after, snapshot

pytestmark = linux_only

VALUE = "load('tiny').value()"
CALLS_LIBRARY = 'extern "C" int helper();\n#define BASE helper()'


def library(project, name, number):
    source = project.write("helper.c", f"int helper(void) {{ return {number}; }}")
    path = project.write(name, "")
    path.unlink()
    if name.endswith(".so"):
        finished(["cc", "-shared", "-fPIC", source, "-o", path])
    else:
        finished(["cc", "-fPIC", "-c", source, "-o", "helper.o"], cwd=project.root)
        finished(["ar", "rcs", path, "helper.o"], cwd=project.root)


def build(project, command):
    command("prebuild")
    return project.evaluate(VALUE) - 2


@pytest.fixture(params=["watched", "unwatched", "ccache"])
def project(request, tiny, monkeypatch, tmp_path):
    """The same project where the tools can be watched, where they cannot, and behind ccache."""
    if request.param == "unwatched":
        monkeypatch.setattr("freeze_ops.prebuild.compile.watcher._build_library", lambda context: None)
    if request.param == "ccache":
        monkeypatch.setenv("CXX", f"{need('ccache')} c++")
        monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    monkeypatch.setenv("SOURCE_DATE_EPOCH", str(len(request.param)))  # so that each has its own steps
    return tiny


# tiny.h, the op's settings, files under which BASE is 1, and then changes under which it is 2.
CHANGES = {
    "has_include": (
        '#if __has_include("a/b/c.h")\n#define BASE 2\n#else\n#define BASE 1\n#endif',
        "",
        {},
        {"a/b/c.h": ""},
    ),
    "beside_an_includer": (
        '#include "sub/k.h"',
        'include-dirs = ["inc"]',
        {"inc/sub/k.h": '#include "v.h"', "inc/v.h": "#define BASE 1"},
        {"inc/sub/v.h": "#define BASE 2"},
    ),
    "hides_a_system_header": (
        "#include <fenv.h>\n#ifndef BASE\n#define BASE 1\n#endif",
        'cflags = ["-isystem", "."]',
        {},
        {"fenv.h": "#define BASE 2"},
    ),
    "include_folder_appears": (
        "#include <v.h>",
        'cflags = ["-Ifirst", "-Isecond"]',
        {"second/v.h": "#define BASE 1"},
        {"first/v.h": "#define BASE 2"},
    ),
    "response_file": ("", 'cflags = ["@flags"]', {"flags": "-DBASE=1"}, {"flags": "-DBASE=2"}),
    "incbin": (
        'asm(".section .rodata\\nblob: .incbin \\"_src/blob\\"\\n.text");\n'
        'extern "C" __attribute__((visibility("hidden"))) const char blob;\n#define BASE (blob - 48)',
        "",
        {"blob": "1"},
        {"blob": "2"},
    ),
}


@pytest.mark.parametrize("name", slow_after(6, CHANGES))
def test_what_the_compiler_reads_or_looks_for(project, command, name):
    header, settings, before, after = CHANGES[name]
    project.write("tiny.h", header)
    project.settings(TINY + settings)
    for expected, files in ((1, before), (2, after)):
        for path, text in files.items():
            project.write(path, text)
        assert build(project, command) == expected


@pytest.mark.parametrize(
    ("linker", "first", "second"),
    [
        ("gold", "late/libh.a", "late/libh.a"),
        ("bfd", "late/libh.a", "early/libh.a"),
        ("bfd", "late/libh.a", "late/libh.so"),
        ("gold", "late/libh.so", "early/libh.so"),
    ],
)
def test_what_the_linker_reads_or_looks_for(tiny, command, linker, first, second):
    need(f"ld.{linker}")
    tiny.write("tiny.h", CALLS_LIBRARY)
    tiny.settings(TINY + f'ldflags = ["-fuse-ld={linker}", "-Learly", "-Llate", "-lh"]')
    for expected, name in ((1, first), (2, second)):
        library(tiny, name, expected)
        assert build(tiny, command) == expected
        assert "nothing to compile" in command("prebuild")


def test_a_file_in_a_linker_flag(tiny, command):
    tiny.settings(TINY + 'ldflags = ["-Wl,--version-script=exports.map"]')
    tiny.write("exports.map", "{ global: PyInit_*; local: *; };")
    assert build(tiny, command) == 40
    tiny.write("exports.map", "{ local: *; };")
    assert "does not define PyInit_tiny" in command("prebuild", status=1)


def test_the_date(tiny, command, monkeypatch):
    tiny.write("tiny.h", "#define BASE (__DATE__[10] - 48)")
    for expected, epoch in ((1, "1620000000"), (2, "1650000000")):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", epoch)
        assert build(tiny, command) == expected


def test_another_assembler_on_the_path(tiny, command, monkeypatch):
    command("prebuild")
    tiny.write("bin/as", "#!/bin/sh\necho error: not this one; exit 1").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tiny.root / 'bin'}:{os.environ['PATH']}")
    assert "not this one" in command("prebuild", status=1)


def test_a_folder_swapped_during_the_compile(tiny, command, monkeypatch):
    tiny.write("tiny.h", '#include "now/v.h"')
    tiny.write("now/v.h", "#define BASE 1")
    tiny.write("next/v.h", "#define BASE 2")
    swap = f'cd "{tiny.root}"; [ ! -e next ] || {{ mv now old; mv next now; }}'
    tiny.write("cxx", f'#!/bin/sh\nc++ "$@" || exit\ncase "$*" in *-MD*) {swap};; esac').chmod(0o755)
    monkeypatch.setenv("CXX", str(tiny.root / "cxx"))
    assert [build(tiny, command), build(tiny, command)] == [1, 2]


def test_a_tool_that_lists_the_temporary_folder_as_nvcc_does_is_still_cached(tiny, command, monkeypatch):
    tiny.write("cxx", '#!/bin/sh\nls "$TMPDIR" >/dev/null\nexec c++ "$@"').chmod(0o755)
    monkeypatch.setenv("CXX", str(tiny.root / "cxx"))
    monkeypatch.setenv("TMPDIR", f"{tiny.write('temporary/first', '').parent}/")
    command("prebuild")
    tiny.write("temporary/second", "")
    assert "nothing to compile" in command("prebuild")


def test_where_tools_cannot_be_watched_only_the_link_is_repeated(tiny, command, monkeypatch):
    monkeypatch.setattr("freeze_ops.prebuild.compile.watcher._build_library", lambda context: None)
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "99")
    command("prebuild")
    assert "(1 compiles and links)" in command("prebuild")


SOURCE = """
#include "a.h"
#if __has_include(<b.h>)
#include <b.h>
#else
#define B 0
#endif
extern "C" int helper();
extern "C" int value() { return A * 1000000 + B * 10000 + FLAG * 100 + helper(); }
"""
SETTINGS = """
[tool.freeze-ops.extensions.op]
sources = ["op.cpp"]
include-dirs = ["one", "two"]
cflags = ["-isystem", "last", "@flags"]
ldflags = ["-fuse-ld={}", "-Lone", "-Ltwo", "-Llast", "-lh"]
is-python-module = false
"""


def change_at_random(project, chance):
    """Edit, add, hide, remove or relink one header, library or flag. What is in `last` is never removed."""
    number = chance.randrange(1, 4)
    folder = chance.choice(["one", "two", "last"])
    name = chance.choice(["a.h", "b.h", "c.h", "libh.a", "libh.so", "flags", "linker"])
    path = project.root / folder / name
    action = chance.choice(["write", "write", "remove", "link"])
    if name == "flags":
        project.write(name, f"-DFLAG={number}")
    elif name == "linker":
        project.settings(SETTINGS.format(chance.choice(["bfd", "gold"])))
    elif action == "write" or folder == "last":
        path.unlink(missing_ok=True)
        texts = {"a.h": f'#include "c.h"\n#define A (C + {number})', "b.h": f"#define B {number}"}
        if name.startswith("lib"):
            library(project, f"{folder}/{name}", number)
        else:
            os.utime(project.write(f"{folder}/{name}", texts.get(name, f"#define C {number}0")), (1, 1))
    else:
        path.unlink(missing_ok=True)
        if action == "link":
            path.symlink_to(f"../last/{name}")


@pytest.mark.parametrize("seed", slow_after(1, [1, 2]))
def test_random_changes_give_what_an_empty_cache_gives(cold, command, monkeypatch, tmp_path, torch_answers, seed):
    need("ld.gold")
    chance = random.Random(seed)
    start = {"op.cpp": SOURCE, "flags": "-DFLAG=0", "last/a.h": "#define A 0", "last/c.h": "#define C 0"}
    for name, text in {**start, "one/.keep": "", "two/.keep": ""}.items():
        cold.write(name, text)
    library(cold, "last/libh.a", 0)
    cold.settings(SETTINGS.format("bfd"))
    packs = set()
    for step in range(int(os.environ.get("FREEZE_OPS_TEST_STEPS", 15))):
        change_at_random(cold, chance)
        empty = tmp_path / f"empty{step}"
        shutil.copytree(torch_answers, empty / "v1/answers")
        for cache, out in ((cold.cache, "cached"), (empty, f"fresh{step}")):
            monkeypatch.setenv("FREEZE_OPS_CACHE", str(cache))
            command("prebuild", "--out", out)
        assert snapshot(cold.root / "cached") == snapshot(cold.root / f"fresh{step}"), f"step {step}"
        packs.add((cold.root / "cached/manifest.json").read_text())
    assert len(packs) > 4


def test_a_kill_at_any_write_never_leaves_an_op_beside_another_builds_library(tiny):
    killer = (
        "import os, sys\nfrom freeze_ops.cli import main\nleft = [int(sys.argv[1])]\n"
        "def hook(event, args):\n"
        "    if event == 'os.rename' and '/build/' in str(args[1]):\n"
        "        left[0] -= 1\n"
        "        left[0] or os._exit(9)\n"
        "sys.addaudithook(hook)\nsys.exit(main(['prebuild']))"
    )

    def set_version(number):
        tiny.write("tiny.h", f"{CALLS_LIBRARY} + {number}00")
        library(tiny, "late/libh.so", number)

    tiny.settings(TINY + 'ldflags = ["-Llate", "-lh"]')
    set_version(1)
    tiny.cli("prebuild")
    first = shutil.copytree(tiny.pack, tiny.root / "first")
    set_version(2)
    for count in range(1, 30):
        shutil.rmtree(tiny.pack)
        shutil.copytree(first, tiny.pack)
        status = tiny.python("-c", killer, str(count), status=None).returncode
        assert tiny.evaluate(VALUE) in (103, 204)
        if status == 0:
            break
    assert count > 6 and tiny.evaluate(VALUE) == 204 and not (tiny.pack / "interim").exists()
