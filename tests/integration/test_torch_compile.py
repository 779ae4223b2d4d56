"""torch.compile's kernels for the CPU, from a trace to a pack. test_frozen_app.py has them in a bundle."""

import json
import shutil

import pytest
from support import CHECKOUT, Project, clone_environment, from_pack, linux_only, pip_into, results

from freeze_ops.pack import read_archive
from freeze_ops.runtime.systems import SYSTEM

pytestmark = [pytest.mark.slow, linux_only, pytest.mark.skipif("avx2" not in SYSTEM.cpu_features, reason="needs AVX2")]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("compiled"), "compiled")
    project.settings('[tool.freeze-ops]\ncpu = ["v2", "v3"]')
    project.cli("trace", "app.py", "grows=8", "grows=9", "forward=50")
    project.said = project.cli("prebuild").stdout
    return project


def run(project, tmp_path, *tasks, **options):
    return from_pack(project, "app.py", arguments=tasks, TORCHINDUCTOR_CACHE_DIR=tmp_path / "inductor", **options)


def test_the_record_holds_no_generated_text_and_the_pack_has_each_level(project):
    assert "cpp_prefix" not in (project.root / "freeze-ops.trace.json").read_text()
    assert "inductor: 10 kernels (traced): x86-64-v2; x86-64-v3\n" in project.said
    assert "inductor: 5 kernels  x86-64-v2" in project.cli("inspect", project.pack).stdout


def test_the_archive_quotes_no_stack_trace_of_the_app(project):
    entries = read_archive(project.root / "freeze-ops.trace.zip", "").entries()
    assert entries and [name for name in entries if b"app.py" in entries[name]] == []


def test_a_dimension_that_turned_out_dynamic_works_from_the_first_call(project, tmp_path):
    output = run(project, tmp_path, "grows=777", "grows=8", "forward=50", ATEN_CPU_CAPABILITY="default")
    assert results(output.stdout) == ["5.437 2 x86-64-v2", "5.437 2 x86-64-v2", "2.524 3 x86-64-v2"]
    assert not output.stderr


def test_a_miss_in_either_direction_is_eager_and_logged_once(project, tmp_path):
    tasks = ["backward=50", "never_traced=3", "grows=8"]
    output = run(project, tmp_path, *tasks, TORCHINDUCTOR_FX_GRAPH_CACHE=0)
    assert results(output.stdout) == ["1.621 1 x86-64-v3", "2.000 1 x86-64-v3", "5.437 3 x86-64-v3"]
    assert len(output.stderr.splitlines()) == 1 and "runs eagerly" in output.stderr


def test_a_setting_makes_a_miss_an_error(project, tmp_path):
    strict = Project(shutil.copytree(project.root, tmp_path / "strict"), FREEZE_OPS_EAGER_FALLBACK="false")
    strict.cli("prebuild")
    output = run(strict, tmp_path, "forward=50", "never_traced=3")
    assert len(results(output.stdout)) == 1 and "OpUnavailableError: this app has no torch.compile" in output.stderr


def test_a_wheel_needs_no_compiler(project, tmp_path):
    project.cli("wheel", "--out", tmp_path)
    python = clone_environment(tmp_path / "venv", without=("deepspeed", "nuitka"))
    pip_into(python, "install", "--no-index", "--no-deps", *tmp_path.glob("*.whl"))
    user = Project(project.root, python=python, TORCHINDUCTOR_CACHE_DIR=tmp_path / "inductor")
    output = user.python("app.py", "grows=8", PATH="", PYTHONPATH=CHECKOUT)
    assert results(output.stdout) == ["5.437 2 x86-64-v3"] and not output.stderr


def test_a_missing_or_damaged_archive_is_heard_of(project, tmp_path):
    copy = Project(shutil.copytree(project.root, tmp_path / "copy"))
    archive = json.loads((copy.pack / "manifest.json").read_text())["archive"]["path"]
    (copy.pack / archive).write_bytes(b"")
    assert "has damaged files" in copy.cli("inspect", copy.pack, status=1).stderr
    copy.write("freeze-ops.trace.zip", "text")
    assert "is damaged" in copy.cli("prebuild", status=1).stderr
    (copy.root / "freeze-ops.trace.zip").unlink()
    assert "will run eagerly" in copy.cli("prebuild").stderr
