"""These fail when a release moves a private name of DeepSpeed's that its integration uses."""

import importlib.util

import pytest
from support import Project, linux_only

from freeze_ops import BuildError
from freeze_ops.config import load_settings
from freeze_ops.integrations import open_context
from freeze_ops.prebuild import stated_wants
from freeze_ops.prebuild.compile.commands import Commands
from freeze_ops.prebuild.selection import select
from freeze_ops.record import Evidence
from freeze_ops.reporter import Reporter

pytestmark = [
    linux_only,
    pytest.mark.skipif(not importlib.util.find_spec("deepspeed"), reason="needs DeepSpeed"),
]


def choose(root, **flags):
    context = open_context(load_settings(root, flags), Reporter())
    selection = select(context, stated_wants(context, Evidence()), Evidence())
    return context, {each.plan.full_name: each.plan for each in selection.chosen}, selection.left_out


def test_each_level_gets_deepspeeds_define_and_nothing_native(tmp_path):
    context, plans, _ = choose(tmp_path, ops="CPU-Adam")
    commands = [Commands(context, *build).compiles[0].arguments for build in plans["deepspeed:cpu_adam"].variants]
    picked = [[word for word in command if word.startswith(("-march", "-D__"))] for command in commands]
    assert picked == [
        ["-march=x86-64-v2", "-D__SCALAR__"],
        ["-march=x86-64-v3", "-D__AVX256__"],
        ["-march=x86-64-v4", "-D__AVX512__"],
    ]


def test_all_lists_the_rest_with_reasons(tmp_path):
    _, plans, left_out = choose(tmp_path, ops="all", exclude="cpu_lion")
    assert "deepspeed:cpu_adam" in plans and not {"deepspeed:cpu_lion", "builtin:cpu_adam"} & set(plans)
    assert "only for CUDA" in left_out["deepspeed:fused_lamb"] and "oneCCL" in left_out["deepspeed:deepspeed_ccl_comm"]
    assert [target.cpu for _, target in plans["deepspeed:reflow_cpu_adam"].variants] == [
        "x86-64-v3",
        "x86-64-v4",
    ]


def test_by_name_it_is_an_error(tmp_path):
    with pytest.raises(BuildError, match=r"fused_lamb .* cannot be built"):
        choose(tmp_path, ops="fused_lamb")


def test_an_op_brings_the_ops_that_it_loads(tmp_path):
    if "deepspeed:async_io" in choose(tmp_path, ops="all")[2]:
        pytest.skip("needs libaio's headers")
    assert set(choose(tmp_path, ops="async_io")[1]) == {"deepspeed:async_io", "deepspeed:pin_memory"}


def test_deepspeeds_build_variables(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("DS_BUILD_CPU_LION", "1")
    monkeypatch.setenv("DS_BUILD_SPARSE_THING", "1")
    assert set(choose(tmp_path)[1]) == {"deepspeed:cpu_lion"} and "DS_BUILD_SPARSE_THING" in caplog.text
    assert set(choose(tmp_path, ops="cpu_adam")[1]) == {"deepspeed:cpu_adam"}
    monkeypatch.setenv("DS_BUILD_OPS", "1")
    monkeypatch.setenv("DS_BUILD_CPU_LION", "0")
    assert {"deepspeed:cpu_lion", "deepspeed:cpu_adam"} & set(choose(tmp_path)[1]) == {"deepspeed:cpu_adam"}


def test_a_config_named_in_the_settings(tmp_path):
    (tmp_path / "ds.json").write_text('{\n// as DeepSpeed allows\n"optimizer": {"type": "Lion"}}')
    _, plans, left_out = choose(tmp_path, deepspeed_config="ds.json")
    assert set(plans) == {"deepspeed:cpu_lion"} and set(left_out) == {"deepspeed:fused_lion"}


def test_a_release_that_we_cannot_patch_is_refused(tmp_path):
    project = Project(tmp_path, PYTHONPATH=tmp_path / "site")
    project.write("site/deepspeed/__init__.py", "")
    project.write("site/deepspeed/git_version_info_installed.py", "version='0.14.0'")
    assert "can patch deepspeed 0.15 and later" in project.cli("prebuild", "--ops", "cpu_adam", status=1).stderr


def test_ds_build_ops_is_remembered_for_the_freeze(tmp_path, monkeypatch):
    monkeypatch.setenv("DS_BUILD_OPS", "1")
    context = open_context(load_settings(tmp_path), Reporter())
    chosen = {each.plan.name: each.want for each in select(context, [], Evidence()).chosen}
    assert chosen["cpu_lion"].is_fleeting


def test_mpichs_helper_starts_the_app_and_nothing_else(tmp_path):
    project = Project(tmp_path, PMI_RANK=1, MPI_LOCALRANKID=1)
    project.write("app.py", "import os; print('RESULT', os.environ['LOCAL_RANK'])")
    code = "import sys; from freeze_ops.runtime import commands; from freeze_ops.runtime.processes import launchers; "
    code += "launchers.recognise(commands.parse(sys.argv[1:]), 'app.py')(None)"
    helper = ["-u", "/bundle/deepspeed/launcher/launcher_helper.py", "--launcher", "mpich"]
    assert "RESULT 1" in project.python("-c", code, *helper, "app.py").stdout
    assert "only its own script" in project.python("-c", code, *helper, "other.py", status=1).stderr
