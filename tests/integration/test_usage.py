"""What ran under `trace` runs frozen: modules, files, metadata and libraries, in an app with no op."""

import json
import re
import shutil
import sys
import sysconfig

import pytest
from support import FIXTURES, Project, clean_room, finished, linux_only, need, results

pytestmark = linux_only
USAGE = FIXTURES / "usage"
SETTINGS = '[tool.freeze-ops]\ninclude-files = ["configs", "words.txt"]\n'
PACKAGE_FILES = {
    "named.py": "VALUE = 'named'",
    "pickled.py": "VALUE = 'pickled'",
    "pointed.py": "VALUE = 'pointed'",
    "shown.py": "def shown(): return 'shown'\n",
    "secret.py": "# SECRET\ndef fail(): raise ValueError",
    "scripts/by-path.py": "import wave\nVALUE = wave.__name__",
    "plugins/__init__.py": "",
    "plugins/first.py": "VALUE = 'first'  # SECRET",
    "plugins/second.py": "",
    "plugins/notes.txt": "notes",
    "data/resource.txt": "resource",
    "data/climbed.txt": "climbed",
    "data/marker": "",
    "data/unread.txt": "unread",
    "data/input.txt": "input",
    ".env": "SECRET",
}


def make_package(folder):
    package = Project(shutil.copytree(USAGE / "package", folder))
    for name, text in PACKAGE_FILES.items():
        package.write(name, text if folder.name == "mine" else text.replace("SECRET", "public"))
    for name in ("empty", "lib", "bin"):
        (folder / name).mkdir()
    late = f"liblate_{folder.name}.so"
    finished(["cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "lib" / late], input="int late(void) { return 7; }")
    opener = [USAGE / "opener.c", f'-DLATE="{late}"', "-Wl,-rpath,$ORIGIN"]
    finished(["cc", "-shared", "-fPIC", *opener, "-o", folder / f"lib/libopener_{folder.name}.so"])
    finished(["cc", "-xc", "-", "-o", folder / "bin/tool"], input='#include <stdio.h>\nint main() { printf("ran"); }')


def make_project(top):
    site = Project(top / "site-packages")
    project = Project(top / "project", "usage/project", PYTHONPATH=site.root, HOME=top / "home")
    project.settings("")
    make_package(project.root / "src/mine")
    make_package(site.root / "theirs")
    for name in ("theirs", "never_imported", "unrelated"):
        site.write(f"{name}-1.5.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.5\n")
        site.write(f"{name}-1.5.dist-info/RECORD", f"{name}/__init__.py,,\n")
    site.write("theirs-1.5.dist-info/entry_points.txt", "[usage.plugins]\none = theirs.pointed:VALUE\n")
    site.write("theirs-1.5.dist-info/direct_url.json", '{"url": "file:///SECRET"}')
    (project.root / "src/mine/link.txt").symlink_to(Project(top / "home").write("token", "SECRET"))
    project.trace = project.cli("trace", "app.py", "all", "src/mine/data/input.txt")
    project.record = project.root / "freeze-ops.trace.json"
    return project


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("usage"))


@pytest.fixture(scope="module")
def frozen(traced):
    traced.settings(SETTINGS)
    traced.log = traced.freeze("app.py").output
    return traced


def assert_runs_as_traced(project, bundle, program="app"):
    expected = results(project.trace.stdout)
    assert len(expected) == 25 and "mine.libraries 7" in expected
    assert results(clean_room(bundle, program, "all").stdout) == expected


def test_it_runs_in_the_clean_room(frozen):
    assert_runs_as_traced(frozen, frozen.root / "dist/app")


def test_nothing_private_is_in_the_bundle(frozen):
    files = [path for path in (frozen.root / "dist/app/_internal").rglob("*") if path.is_file()]
    assert not [
        path for path in files if "mine" in path.parts and path.suffix != ".pyc" and b"SECRET" in path.read_bytes()
    ]
    names = {part for path in files for part in path.parts}
    assert not {"app.py", "output.log", "link.txt", "unrelated-1.5.dist-info"} & names
    assert [path.parent.name for path in files if path.name == ".env"] in ([], ["theirs"])


def test_each_of_the_apps_files_is_announced(frozen):
    for name in ("file mine/data/resource.txt", "source mine/shown.py", "file words.txt", "file configs/offload.json"):
        assert f"the app's own {name}\n" in frozen.log
    assert re.search("which no run used: .*mine/data/unread.txt.*mine/plugins/notes.txt", frozen.log)
    assert "own file theirs" not in frozen.log
    assert 'set include-files = ["src/mine/link.txt"]' in frozen.log
    assert "src/mine/.env, which looks private" in frozen.log


def test_a_file_beside_the_script_is_named_with_its_setting(traced):
    wanted = 'set include-files = ["configs/offload.json", "src/mine/link.txt", "words.txt"]'
    assert wanted in traced.trace.stderr


def test_the_record_is_the_same_on_another_machine_and_after_another_run(traced, tmp_path):
    other = make_project(tmp_path)
    other.cli("trace", "app.py", "all", "src/mine/data/input.txt")
    text = other.record.read_text()
    assert text == traced.record.read_text()
    assert str(tmp_path) not in text and sys.prefix not in text
    assert json.loads(text)["used"]["distributions"] == ["never-imported==1.5", "theirs==1.5"]


def test_changes_since_the_trace_are_heard_of_and_a_setting_leaves_a_file_out(tmp_path):
    project = make_project(tmp_path)
    project.settings(
        '[tool.freeze-ops]\nexclude-files = ["words.txt", "theirs/data/*.txt", "src/mine/plugins/notes.txt"]'
    )
    (project.root / "src/mine/data/resource.txt").unlink()
    metadata = tmp_path / "site-packages/theirs-1.5.dist-info/METADATA"
    metadata.write_text(metadata.read_text().replace("1.5", "2.0"))
    log = project.freeze("app.py").output
    assert "theirs was 1.5 and is 2.0" in log
    assert "now gone, and the bundle will lack it: mine/data/resource.txt" in log
    assert 'include-files = ["configs/offload.json", "src/mine/link.txt"]' in log
    bundle = project.root / "dist/app/_internal"
    assert not any(
        (bundle / name).exists() for name in ("configs", "theirs/data/resource.txt", "mine/plugins/notes.txt")
    )

    project.write("src/mine/plugins/added.txt", "a file that is new to a listed folder")
    project.freeze("app.py")
    assert (bundle / "mine/plugins/added.txt").is_file()


@pytest.mark.slow
def test_an_app_with_no_record_is_left_alone_until_it_has_one(tmp_path):
    project = Project(tmp_path)
    project.settings("[tool.freeze-ops]")
    project.write("app.py", "print('RESULT', __import__('color' + 'sys').ONE_THIRD)")
    assert "freeze-ops:" not in project.freeze("app.py").output
    assert "freeze_ops" not in (tmp_path / "build/app/PYZ-00.toc").read_text()
    expected = results(project.cli("trace", "app.py").stdout)
    project.freeze("app.py")
    assert results(clean_room(tmp_path / "dist/app", "app").stdout) == expected


READS_AS_IT_STARTS = """
#include <Python.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "native"};
PyMODINIT_FUNC PyInit_native(void) {
    PyObject *file = PyObject_CallMethod(PyImport_ImportModule("io"), "open", "s", getenv("TABLE"));
    return file ? PyModule_Create(&module) : NULL;
}
"""


def test_a_file_that_an_extension_module_reads_as_it_starts_is_recorded(tmp_path):
    project = Project(tmp_path)
    project.settings("[tool.freeze-ops]")
    project.write("app.py", "import mine.native")
    project.write("mine/__init__.py", "")
    table = project.write("mine/table.txt", "text")
    compiler = ["cc", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}"]
    finished([*compiler, "-xc", "-", "-o", tmp_path / "mine/native.so"], input=READS_AS_IT_STARTS)
    project.cli("trace", "app.py", TABLE=table)
    assert json.loads((tmp_path / "freeze-ops.trace.json").read_text())["used"]["read"] == ["mine/table.txt"]


def test_with_cx_freeze(traced):
    pytest.importorskip("cx_Freeze")
    traced.settings(SETTINGS)
    options = {"build_exe": {"build_exe": "out"}}
    traced.write(
        "setup.py", f"from freeze_ops.freezers.cx_freeze import setup\nsetup(executables=['app.py'], options={options})"
    )
    traced.python("setup.py", "build_exe")
    assert_runs_as_traced(traced, traced.root / "out")


@pytest.mark.slow
def test_with_nuitka(traced):
    pytest.importorskip("nuitka")
    need("patchelf")
    traced.settings(SETTINGS)
    plugin = traced.cli("path", "nuitka").stdout.strip()
    traced.python("-m", "nuitka", "--mode=standalone", "--lto=no", f"--user-plugin={plugin}", "app.py")
    assert_runs_as_traced(traced, traced.root / "app.dist", "app.bin")
