"""`freeze-ops build`, and `verify` on declared and single runs, with real freezes of a small packaged tool."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import FIXTURES, Project, clean_room, linux_only, need, slow_after, snapshot

pytestmark = linux_only


def counter_project(root):
    project = Project(root, "runs")
    for name in ("tiny.cpp", "tiny.h"):
        shutil.copy(FIXTURES / "tiny" / name, project.root)
    return project


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = counter_project(tmp_path_factory.mktemp("a, b") / "counter")
    project.first = project.cli("build")
    project.second = project.cli("build")
    project.write("src/counter/untraced.txt", "")
    return project


@pytest.fixture(scope="module")
def onefile(built):
    (built.root / "src/counter/untraced.txt").unlink()
    printed = built.cli("build", "counter", "--", "--onefile", "--name", "whole").stdout
    built.write("src/counter/untraced.txt", "")
    assert "built dist/whole (" in printed and "proven on: run count" in printed
    return "dist/whole"


@pytest.fixture(params=slow_after(1, ["onedir", "onefile"]))
def bundle(request):
    return request.getfixturevalue("onefile") if request.param == "onefile" else "dist/counter"


def against(project, bundle, *arguments, flags=(), status=1):
    return project.cli("verify", bundle, "--against", "counter", *flags, "--", *arguments, status=status).stdout


def test_one_command_traces_freezes_and_proves(built):
    assert "tracing count (it has not been traced)" in built.first.stderr
    assert "as plain: exit status 0; 1 printed lines; the outputs out; the ops tiny" in built.first.stdout
    assert "built dist/counter/counter (" in built.first.stdout and "proven on: run count" in built.first.stdout
    assert "nothing to trace" in built.second.stderr
    assert not list(built.root.glob("*.spec"))
    assert str(built.root) not in (built.root / "freeze-ops.trace.json").read_text()


def test_the_bundle_knows_its_ops_without_loading_them(built):
    assert clean_room(built.root / "dist/counter", "counter", "check", "tiny", "other").stdout == "[True, False] []\n"


def test_a_data_file_taken_out_is_named(built, tmp_path):
    copy = shutil.copytree(built.root / "dist/counter", tmp_path / "counter", symlinks=True)
    (copy / "_internal/counter/scale.txt").unlink()
    printed = built.cli("verify", copy, status=1).stdout
    assert "the bundle lacks the file counter/scale.txt" in printed and "The record has it" in printed


def test_a_build_that_leaves_a_data_file_out_fails_its_proof(tmp_path):
    project = counter_project(tmp_path)
    project.write("notes.txt", "for the user")
    extra = ("--", "--onefile", "--add-data", "notes.txt:.")
    printed = project.cli("build", *extra, status=1, FREEZE_OPS_EXCLUDE_FILES="counter/scale.txt").stdout
    assert "the bundle lacks the file counter/scale.txt" in printed and "exclude-files" in printed
    assert "FAILED its proof" in printed


def test_a_different_number_shows_both_sides(built, bundle):
    printed = against(built, bundle, "drift")
    assert "plain:  loss 1.0\n" in printed and "frozen: loss 1.00001\n" in printed
    assert "as plain" in against(built, bundle, "drift", flags=["--tolerance", "1e-4"], status=0)
    printed = against(built, bundle, "drift", flags=["--tolerance", "1e-4", "--output", "*.bin"])
    assert "the output weights.bin differs" in printed


def test_a_silent_fallback_fails(built, bundle):
    printed = against(built, bundle, "fall_back")
    assert "fell back to other code for tiny" in printed
    assert "counter/untraced.txt, which the bundle lacks" in printed and "freeze-ops trace" in printed


def test_a_hang_is_ended_with_all_its_processes(built, bundle, tmp_path):
    printed = against(built, bundle, "hang", tmp_path.name, flags=["--timeout", "4"])
    assert "had not ended after its timeout of 4 s" in printed and "waiting for ever" in printed
    assert subprocess.run(["pgrep", "-f", f"sleep {tmp_path.name}"]).returncode == 1


def test_so_is_one_under_qemu(built, tmp_path):
    need("qemu-x86_64-static")
    arguments = ("--cpu", "v2", "--timeout", "6", "--", "hang", tmp_path.name)
    assert "its timeout of 6 s" in built.cli("verify", "dist/counter", *arguments, status=1).stdout
    assert subprocess.run(["pgrep", "-f", f"(sleep|hang) {tmp_path.name}"]).returncode == 1


def test_by_each_means(built, command, means, monkeypatch, tmp_path):
    monkeypatch.chdir(built.root)
    before = snapshot(built.root / "data")
    assert "as plain" in command("verify", "dist/counter")
    command("verify", "dist/counter", "--input", "data", "--", "spoil", "data/rows.txt")
    assert snapshot(built.root / "data") == before
    assert not (built.root / "dist/counter/_internal/counter/left.txt").exists()
    assert "timeout" in command("verify", "dist/counter", "--timeout", "2", "--", "hang", tmp_path.name, status=1)
    assert subprocess.run(["pgrep", "-f", f"sleep {tmp_path.name}"]).returncode == 1


@pytest.mark.parametrize(
    ("kind", "name", "cause"),
    [
        ("module", "nowhere", "the bundle lacks the module nowhere"),
        ("metadata", "pytest", "the bundle lacks the metadata of pytest"),
        ("library", "libaio.so.1", "the bundle lacks the library libaio.so.1"),
    ],
)
def test_a_failure_names_its_cause_and_the_fix(built, kind, name, cause):
    printed = built.cli("verify", "dist/counter", "--", "need", kind, name, status=1).stdout
    assert cause in printed and "freeze-ops trace" in printed


def test_a_hidden_path_is_pointed_out_and_an_input_is_shown(built, tmp_path):
    hidden = built.cli("verify", "dist/counter", "--", "count", "data/rows.txt", "new", status=1)
    assert "warning: data/rows.txt is on this machine, and is hidden from the app" in hidden.stderr
    assert "give it with --input" in hidden.stdout

    # As in a download cache, where each file is a link out of its folder.
    Project(tmp_path).write("blobs/1", "a b c")
    (Project(tmp_path / "model").root / "rows").symlink_to("../blobs/1")
    arguments = ("--input", tmp_path / "model", "--keep", tmp_path / "kept", "--json")
    shown = built.cli("verify", "dist/counter", *arguments, "--", "count", tmp_path / "model/rows", "new")
    assert json.loads(shown.stdout)["passed"] and "loss 14.5" in shown.stderr and "warning" not in shown.stderr
    assert (tmp_path / "kept/new/loss.txt").read_text() == "14.5\n"


def test_neither_side_can_change_the_project_or_its_inputs(built):
    before = snapshot(built.root)
    paths = ("data/rows.txt", "data/new.txt", built.root / "tiny.h", built.root / "data/rows.txt")
    against(built, "dist/counter", "spoil", *paths, flags=["--input", "data"], status=0)
    built.cli("verify", "dist/counter")
    assert snapshot(built.root) == before


def test_words_reach_the_app_as_they_were_typed(built):
    words = ("$HOME", "a b", "*", "--", "", "é;`x`")
    printed = against(built, "dist/counter", "show", *words, flags=["--env", "WORD=a=$b 'c'"], status=0)
    assert ascii([words, "a=$b 'c'"]) in printed


@pytest.mark.slow
def test_a_flood_of_output_does_not_fill_the_memory(built):
    code = "import sys; from freeze_ops.cli import main; status = main(sys.argv[1:])\n"
    code += "print(status, open('/proc/self/status').read().split('VmHWM:')[1].split()[0], file=sys.stderr)"
    command = [sys.executable, "-c", code, "verify", "dist/counter", "--against", "counter", "--", "flood", "400"]
    result = subprocess.run(command, cwd=built.root, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    status, kilobytes = map(int, result.stderr.split()[-2:])
    assert status == 0 and kilobytes < 150_000


def test_inspect_says_where_the_bytes_are(built, bundle):
    sizes = json.loads(built.cli("inspect", "--json", bundle).stdout)["sizes"]
    files = [built.root / bundle, *(built.root / bundle).rglob("*")]
    assert sizes["total"] == sum(path.stat().st_size for path in files if path.is_file() and not path.is_symlink())
    assert sizes["packages"]["freeze_ops_pack"] > 1000 and sum(sizes["packages"].values()) == sizes["total"]


def test_with_no_runs_and_no_ops_it_builds_and_says_what_is_not_proven(tmp_path):
    project = Project(tmp_path)
    project.write("hello.py", "print('hello')")
    project.write("hello.spec", "mine")
    assert "Not proven" in project.cli("build", "hello.py").stdout
    assert clean_room(tmp_path / "dist/hello", "hello").stdout == "hello\n"
    assert (tmp_path / "hello.spec").read_text() == "mine"

    # A spec file chooses its own names, and a run of another script is not this bundle's.
    generated = Path(tmp_path, "build/freeze-ops-specs/hello.spec").read_text()
    project.write("own.spec", generated.replace("name='hello'", "name='renamed'").replace("../../", ""))
    project.write("other.py", "raise SystemExit")
    project.settings('[tool.freeze-ops.runs]\nhi = {command = "hello.py", match = "."}\nno = {command = "other.py"}')
    printed = project.cli("build", "own.spec").stdout
    assert "built dist/renamed/renamed" in printed and "proven on: run hi," in printed and "skipped run no" in printed
