"""Rebuilds with no new analysis, each beside a build from nothing."""

import marshal
import os
import random
import signal
import subprocess
import sys

import pytest
from PyInstaller.archive.readers import CArchiveReader
from support import TINY, Project, clean_room, posix_only, results, slow_after, snapshot

APP = """
import freeze_ops
import helper

print("RESULT", freeze_ops.load("tiny").value(), helper.word(), "first")
"""
ARGUMENTS = ["--add-data", "data:data", "app.py"]
QUICK = "the last analysis still holds"


def frozen_once(root):
    project = Project(root, "tiny")
    project.settings(TINY)
    project.write("app.py", APP)
    project.write("helper.py", "def word():\n    return 'one'\n")
    project.write("data/first.txt", "1")
    project.freeze(*ARGUMENTS)
    return project


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return frozen_once(tmp_path_factory.mktemp("rebuild"))


def replace(project, name, old, new):
    """Edit a file and keep its date, as a checkout or an editor within one tick of the clock may."""
    path = project.root / name
    before = path.stat()
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def contents(folder):
    """A bundle's files, and the code of each script and module in its program."""
    files = snapshot(folder)
    (program,) = (name for name in files if "/" not in name)
    del files[program], files["_internal/base_library.zip"]  # their order varies between any two builds
    del files["_internal/freeze_ops_digests.json"]  # it has the digests of those
    archive = CArchiveReader(str(folder / program))
    for name, (*_, kind) in archive.toc.items():
        if kind == "s":
            files[f"script {name}"] = marshal.loads(archive.extract(name))
        elif kind == "z":
            modules = archive.open_embedded_archive(name)
            files |= {f"module {module}": modules.extract(module) for module in modules.toc}
    return files


def rebuild_and_compare(project, arguments=ARGUMENTS):
    """Rebuild, check it against a clean build, and return the log and what the app prints."""
    log = project.freeze(*arguments).output
    project.freeze("--clean", "--workpath", "build/clean", "--distpath", "clean", *arguments)
    rebuilt, clean = contents(project.root / "dist/app"), contents(project.root / "clean/app")
    assert "module helper" in rebuilt and "script app" in rebuilt
    assert [name for name in {*rebuilt, *clean} if rebuilt.get(name) != clean.get(name)] == []
    return log, results(clean_room(project.root / "dist/app", "app").stdout)[0]


# These build on one another: the file, its old and new text, whether the rebuild is quick, and what the app prints.
EDITS = {
    "op": ("tiny.cpp", "(BASE", "(100 + BASE", True, "142 one first"),
    "function body": ("helper.py", "'one'", "'two'", True, "142 two first"),
    "new import": ("helper.py", "return 'two'", "import wave; return wave.__name__", False, "142 wave first"),
    "header": ("tiny.h", "40", "50", True, "152 wave first"),
    "script": ("app.py", "first", "again", True, "152 wave again"),
    "an op's settings": ("pyproject.toml", "sources", 'cflags = "-DEXTRA=5"\nsources', True, "155 wave again"),
    "settings": ("pyproject.toml", "[tool", "[tool.freeze-ops]\nprune = true\n[tool", True, "155 wave again"),
}


def check_edits(project, edits):
    for edit in edits:
        name, old, new, is_quick, printed = EDITS[edit]
        replace(project, name, old, new)
        log, result = rebuild_and_compare(project)
        assert result == printed, edit
        assert (QUICK in log, "Running Analysis" in log) == (is_quick, not is_quick), edit


def test_a_rebuild_equals_a_clean_build(project):
    check_edits(project, ["op", "function body"])


@pytest.mark.slow
def test_so_does_each_of_a_longer_series(tmp_path):
    check_edits(frozen_once(tmp_path), EDITS)


def test_a_new_data_file_is_bundled(project):
    project.write("data/second.txt", "2")
    rebuild_and_compare(project)
    assert (project.root / "dist/app/_internal/data/second.txt").read_text() == "2"


@posix_only
@pytest.mark.parametrize(
    "moment", slow_after(2, [QUICK, "Building PYZ because", "Building PKG because", "Building COLLECT"])
)
def test_a_killed_rebuild_leaves_nothing_stale(project, moment):
    project.write("app.py", APP.replace("first", moment))
    command = [sys.executable, "-m", "PyInstaller", "-y", *ARGUMENTS]
    with subprocess.Popen(command, cwd=project.root, stderr=subprocess.PIPE, text=True) as process:
        assert any(moment in line for line in process.stderr)
        process.send_signal(signal.SIGKILL)
    project.freeze(*ARGUMENTS)
    assert results(clean_room(project.root / "dist/app", "app").stdout)[0].endswith(moment)


def test_a_compile_error_ends_the_build_before_the_analysis_does(tiny):
    tiny.write("tiny.h", "#error no")
    # This hook stands for a long analysis.
    tiny.write(
        "hooks/pre_safe_import_module/hook-slow.py", "import time\npre_safe_import_module = lambda _: time.sleep(8)"
    )
    tiny.write("slow.py", "import later")
    tiny.write("later.py", "")
    tiny.write("app.py", "import freeze_ops, slow")
    log = tiny.freeze("--additional-hooks-dir", "hooks", "app.py", status=1).output
    assert "ERROR: freeze-ops: project:tiny" in log and "Processing module hooks (post-graph stage)" not in log


def move_older_file_in(project, name, size):
    older = project.write("older", "x" * size)
    os.utime(older, (0, 0))
    older.replace(project.root / name)


# Each takes the project and a number that is new every time.
RANDOM_EDITS = {
    "a function's body": lambda project, n: replace(project, "helper.py", "return '", f"return '{n}"),
    "a new import": lambda project, n: replace(project, "helper.py", "def word", f"import {NEW[n]}\ndef word"),
    "a missing module": lambda project, n: project.write(f"space/inner/late{n}.py", f"import {NEW[n]}"),
    "a module that hides another": lambda project, n: project.write("colorsys.py", f"N = {n}"),
    "a hook": lambda project, n: replace(project, "hooks/hook-json.py", "['", f"['{NEW[n]}', '"),
    "what a hook reads": lambda project, n: project.write("hidden.txt", NEW[n]),
    "what a hook looks for": lambda project, n: (
        project.write("switch", "") if n % 2 else (project.root / "switch").unlink(True)
    ),
    "a variable that a hook reads": lambda project, n: project.variables.update(ALSO=NEW[n]),
    "a file that a hook collects": lambda project, n: project.write(f"pkg/deep/{n}.txt", "text"),
    "a data file": lambda project, n: replace(project, "data/first.txt", "1", f"1{n}"),
    "a large file": lambda project, n: move_older_file_in(project, "data/large.bin", (17 << 20) + n),
    "an op's header": lambda project, n: project.write("tiny.h", f"#define BASE {n}"),
}
NEW = [
    "wave",
    "sched",
    "cmd",
    "netrc",
    "shelve",
    "mailbox",
    "fileinput",
    "graphlib",
    "pstats",
    "symtable",
    "tabnanny",
    "pyclbr",
]
HOOK = """
import os
hiddenimports = ['csv']
hiddenimports += [open("hidden.txt").read(), os.environ.get("ALSO", "csv")] + ["plistlib"] * os.path.exists("switch")
"""


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_random_edits_give_what_a_clean_build_gives(tmp_path, seed):
    project = Project(tmp_path, "tiny")
    project.settings(TINY)
    late = "".join(f"try: import space.inner.late{number}\nexcept ImportError: pass\n" for number in range(12))
    files = {"app.py": f"import json, colorsys, pkg\n{late}{APP}", "helper.py": "def word():\n    return 'one'\n"}
    files |= {"data/first.txt": "1", "data/large.bin": "x" * (17 << 20), "pkg/__init__.py": "", "hidden.txt": "csv"}
    collecting = "from PyInstaller.utils.hooks import collect_data_files\ndatas = collect_data_files('pkg')"
    for name, text in {**files, "hooks/hook-json.py": HOOK, "hooks/hook-pkg.py": collecting}.items():
        project.write(name, text)
    arguments = ["--additional-hooks-dir", "hooks", *ARGUMENTS]
    project.freeze(*arguments)
    assert QUICK in project.freeze(*arguments).output

    kinds = random.Random(0).sample(sorted(RANDOM_EDITS), len(RANDOM_EDITS))[seed::2]
    for number, kind in enumerate(kinds, start=1):
        RANDOM_EDITS[kind](project, number)
        print(kind)
        rebuild_and_compare(project, arguments)


@pytest.mark.slow
def test_an_edit_while_the_analysis_runs_is_in_the_next_build(tmp_path):
    project = frozen_once(tmp_path)
    project.write(
        "hooks/hook-json.py", "open('helper.py', 'w').write('import wave\\ndef word(): return wave.__name__')"
    )
    project.write("app.py", "import json" + APP)
    project.freeze("--additional-hooks-dir", "hooks", *ARGUMENTS)
    assert "changed while the last analysis ran" in project.freeze("--additional-hooks-dir", "hooks", *ARGUMENTS).output
    assert results(clean_room(tmp_path / "dist/app", "app").stdout) == ["42 wave first"]
