"""Packages that run the compiler themselves."""

import json
import platform
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import Project, clean_room, from_pack, linux_only, need, read_evidence, results, snapshot

pytestmark = linux_only

WAYS = {
    "through_a_shell": "41",
    "in_steps": "10",
    "cache_first": "43",
    "with_ninja": "44",
    "with_make": "46",
    "module_in_place": "7",
    "from_stdin": "[8, 9]",
    "failing": "1",
}
OPS = "cached fast made makers_library ninjas shelled stepped"
SETTINGS = f"""
[tool.freeze-ops]
cpu = ["v2", "v3"]

[tool.freeze-ops.runs.all]
command = {["app.py", *WAYS]}
match = "^RESULT"

[tool.freeze-ops.runs.native]
command = ["app.py", "for_this_cpu"]
match = "^RESULT"
"""


def makers_project(top):
    need("make")
    project = Project(top / "project", "own_builds", HOME=Project(top / "home").root)
    project.settings(SETTINGS)
    return project


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Built after a plain run, so that every cache is warm."""
    need("bwrap")
    top = tmp_path_factory.mktemp("makers")
    project = makers_project(top)
    assert results(project.python("app.py", *WAYS).stdout) == list(WAYS.values())
    project.before = snapshot(top / "home/.cache/makers"), snapshot(project.root / "makers/csrc")
    project.printed = project.cli("build", "--require-proof").output
    project.after = snapshot(top / "home/.cache/makers"), snapshot(project.root / "makers/csrc")
    project.bundle = shutil.copytree(project.root / "dist/app", top / "bundle", symlinks=True)
    return project


def test_each_way_works_with_no_compiler_and_no_home(built):
    printed = clean_room(built.bundle, "app", *WAYS).stdout
    assert results(printed) == list(WAYS.values())
    assert f"LOADED {OPS}\n" in printed


def test_the_warm_caches_are_untouched_and_nothing_from_them_ships(built):
    assert built.after == built.before
    assert "which an earlier run may have built" in built.printed
    warnings = [line for line in built.printed.splitlines() if line.startswith("warning")]
    assert [line for line in warnings if "runs a build, from wrong.c, that fails" not in line] == []
    outside_the_pack = [path for path in (built.bundle / "_internal/makers").rglob("*") if path.is_file()]
    assert [path.name for path in outside_the_pack if path.suffix in (".so", ".o")] == []
    assert all(path.read_text().startswith("#error") for path in outside_the_pack if path.suffix in (".c", ".h"))


def test_the_record_has_no_path_of_this_machine(built):
    record = (built.root / "freeze-ops.trace.json").read_text()
    assert str(built.root.parent) not in record and sys.base_prefix not in record and "/tmp" not in record


def test_what_a_warm_cache_made_a_tool_say_is_not_kept_as_an_answer(built):
    replays = read_evidence(built.root / "freeze-ops.trace.json").replays
    assert [answer.question for replay in replays for answer in replay.answers] == [("shutil.which", "g++")]


def test_list_and_inspect_show_them_as_any_op(built):
    rows = json.loads(built.cli("list", "--json").stdout)["ops"]
    listed = {row["name"] for row in rows if row["provider"] == "project"}
    ops = json.loads(built.cli("inspect", built.bundle, "--json").stdout)["ops"]
    assert listed == {op["name"] for op in ops} == {*OPS.split(), "native"}


def test_several_processes_share_a_home_and_never_load_what_they_find_there(built, tmp_path):
    stale = Project(tmp_path).write(".cache/makers/one/cached.so", "from another release")
    stale.with_name("built.ok").write_text("yes")
    before = snapshot(tmp_path)

    def run(_):
        variables = {"HOME": str(tmp_path), "PATH": "/nowhere"}
        return results(subprocess.check_output([built.bundle / "app", *WAYS], env=variables, text=True, cwd="/"))

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(run, range(4))) == [list(WAYS.values())] * 4
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("way", "difference"),
    [
        ("through_a_shell", "the command was recorded with -DEXTRA=1, and now has -DEXTRA=2"),
        ("in_steps", "number.h is not the text that was recorded"),
        ("with_ninja", "build.ninja was recorded with -DEXTRA=4, and now has -DEXTRA=99"),
        ("with_make", "now has $EXTRA:"),
        ("from_stdin", "the code on its standard input is not the code that was recorded"),
    ],
)
def test_inputs_that_differ_get_an_error_and_no_binary(built, way, difference):
    failed = clean_room(built.bundle, "app", way, status=1, MAKERS_FLAG="-DEXTRA=2", MAKERS_NUMBER="99")
    assert "OpUnavailableError" in failed.stderr and difference in failed.stderr
    assert not results(failed.stdout)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
def test_march_native_runs_on_an_older_cpu_and_an_edit_is_in_the_next_bundle(built):
    assert results(clean_room(built.bundle, "app", "for_this_cpu", cpu="Nehalem").stdout) == ["2"]
    source = built.root / "makers/csrc/simd.c"
    source.write_text(source.read_text().replace("return 2", "return 20"))
    built.freeze("app.py", "--distpath=edited")
    assert results(clean_room(built.root / "edited/app", "app", "for_this_cpu", cpu="Nehalem").stdout) == ["20"]


def test_a_cold_trace_records_what_a_warm_one_does(built, tmp_path):
    project = makers_project(tmp_path)
    assert "earlier run" not in project.cli("trace").output
    cold, warm = (read_evidence(each.root / "freeze-ops.trace.json") for each in (project, built))
    assert cold.loads == warm.loads
    assert [each.commands for each in cold.replays] == [each.commands for each in warm.replays]
    project.cli("prebuild")
    assert results(from_pack(project, "app.py", arguments=list(WAYS), HOME="/dev/null").stdout) == list(WAYS.values())
