"""The packs, records and bundles that a release wrote."""

import pytest
from support import HAZARD_RESULTS, TINY, hazard_project, linux_only, results

pytestmark = linux_only

FROM_PACK = """
import os, runpy, sys, freeze_ops
freeze_ops.install(sys.argv[1])
sys.argv[1:] = ["main"]
runpy.run_path(os.path.abspath("hazards.py"), run_name="__main__")
"""
LOADS = "import sys; from torch.utils.cpp_extension import load; print(load(sys.argv[1], ['tiny.cpp']).__file__)"


@pytest.fixture(scope="module")
def traced(release, tmp_path_factory):
    project = hazard_project(tmp_path_factory.mktemp("traced"))
    release.running(project).cli("trace", "hazards.py", "main")
    return project


def assert_hazards_run_from(project, pack):
    output = project.python("-c", FROM_PACK, pack, PATH="/nowhere").stdout
    assert results(output) == HAZARD_RESULTS
    assert output.count(f"FILE {pack}") == 5


def test_a_pack_loads(release, traced):
    release.running(traced).cli("prebuild", "--out", "old")
    assert_hazards_run_from(traced, traced.root / "old")


def test_a_record_builds_and_takes_further_runs(traced):
    traced.cli("prebuild", "--out", "new")
    assert_hazards_run_from(traced, traced.root / "new")

    traced.write("more.py", LOADS.replace("tiny.cpp", "csrc/tiny.cpp"))
    traced.cli("trace", "more.py", "another")
    assert "project:another" in traced.cli("prebuild", "--out", "new").stdout
    assert_hazards_run_from(traced, traced.root / "new")


@pytest.mark.slow
def test_a_pack_is_frozen_as_prebuilt_and_is_rebuilt_in_place(release, tiny):
    release.running(tiny).cli("prebuild")
    tiny.freeze("app.py", FREEZE_OPS_PREBUILT=tiny.pack, CXX="nowhere")
    assert "RESULT 42 " in tiny.cli("verify", "dist/app", "--").stdout
    tiny.write("tiny.h", "#define BASE 50")
    tiny.cli("prebuild")
    assert tiny.evaluate("load('tiny').value()") == 52


def test_the_last_prebuild_steers_the_next_command(release, tiny):
    tiny.settings(TINY + 'cflags = "-march=native"')
    release.running(tiny).cli("prebuild", "--ops", "tiny", "--cpu", "v2,armv8-a", "--out", "made")
    assert tiny.cli("path", "pack").stdout.strip() == str(tiny.root / "made")
    assert "x86-64-v3" not in tiny.cli("wheel").stdout


def test_what_an_older_record_holds_stays_until_fresh(release, tiny):
    tiny.write("more.py", LOADS)
    release.running(tiny).cli("trace", "more.py", "another")
    tiny.settings(f'{TINY}[tool.freeze-ops.runs.one]\ncommand = "app.py"')
    tiny.cli("trace")
    assert "project:another" in tiny.cli("prebuild").stdout
    tiny.cli("trace", "--fresh")
    assert "project:another" not in tiny.cli("prebuild").stdout


def test_a_bundle_is_read_and_then_replaced(release, tiny):
    if not (release.folder / "freeze_ops/shipping").is_dir():
        pytest.skip("this release kept no list of what it put in dist/")
    tiny.settings(f'{TINY}[tool.freeze-ops.runs.one]\ncommand = "app.py"\nmatch = "^RESULT imported"')
    release.running(tiny).cli("build", FREEZE_OPS_PRUNE="runs")
    assert "project:tiny" in tiny.cli("inspect", "dist/app").stdout
    assert "loaded  project:tiny" in tiny.cli("verify", "dist/app").stdout
    built = tiny.cli("build")
    assert "nothing to trace" in built.stderr and "warning" not in built.stderr
    assert not list(tiny.root.glob("dist/*kept*")) and not list(tiny.root.glob("dist/app/_internal/*.pyz"))
