"""Turning the probe's answer into Recipes. tests/integration checks the probe against the real DeepSpeed."""

import sys
from types import SimpleNamespace

import pytest

from freeze_ops import SettingsError
from freeze_ops.config import load_settings
from freeze_ops.installed import Package
from freeze_ops.integrations import open_context
from freeze_ops.integrations.deepspeed.builders import DEEPSPEED, Builders
from freeze_ops.integrations.deepspeed.configs import ops_of_file
from freeze_ops.integrations.deepspeed.recipes import plan_builder
from freeze_ops.prebuild import Unbuildable
from freeze_ops.reporter import Reporter
from freeze_ops.toolchain.platforms import platform_for


def call(level, error=None):
    if error:
        return {"gpu": None, "cpu": level, "error": error}
    flags = {"cflags": ["-march=native"], "cuda_cflags": [], "ldflags": []}
    return {"gpu": None, "cpu": level, "sources": ["a.cpp"], "includes": [], "with_cuda": False, **flags}


def plan(tmp_path, **calls_by_accelerator):
    context = open_context(load_settings(tmp_path), Reporter())
    builders = Builders(context)
    builders.package = Package(DEEPSPEED, tmp_path, "version='0.20.3'")
    builders.by_op = {"op": {}}
    for accelerator, calls in calls_by_accelerator.items():
        builders.by_op["op"][accelerator] = {"sources": ["a.cpp"], "requires": [], "calls": calls}
    return plan_builder(context, builders, "op")


def test_one_build_serves_both_accelerators_and_a_refused_level_is_noted(tmp_path):
    planned = plan(tmp_path, cpu=[call("x86-64-v2", "needs AVX2."), call("x86-64-v3")], cuda=[])
    assert [tuple(target) for _, target in planned.variants] == [(("cpu", "cuda"), "x86-64-v3", ())]
    assert planned.notes == ("left out x86-64-v2: needs AVX2",)


def test_a_refusal_comes_with_its_cure(tmp_path):
    with pytest.raises(Unbuildable, match="Install libaio-dev"):
        plan(tmp_path, cpu=[call("", "requires the dev libaio .so")])
    with pytest.raises(Unbuildable, match="only for CUDA"):
        plan(tmp_path, cuda=[])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_is_read_as_deepspeed_reads_it(tmp_path, encoding):
    (tmp_path / "ds.json").write_text('{\n// a comment\n"optimizer": {"type": "Lion",},\n}', encoding)
    assert ops_of_file(tmp_path / "ds.json") == ["cpu_lion", "fused_lion"]


@pytest.mark.parametrize("text", ["[1]", '{"optimizer": ', "{ /*"])
def test_what_is_not_a_config_is_refused(tmp_path, text):
    (tmp_path / "ds.json").write_text(text)
    with pytest.raises(SettingsError, match="not a valid JSON object"):
        ops_of_file(tmp_path / "ds.json")


@pytest.mark.parametrize(("check", "features"), [("", ("avx512bw", "avx512f")), ("__builtin_cpu_supports", ())])
def test_shared_memory_kernels_need_avx512_unless_they_check(tmp_path, check, features):
    (tmp_path / "shm.cpp").write_text(f'void f() __attribute__((target("avx512bw"))); {check}')
    context = open_context(load_settings(tmp_path), Reporter())
    builders = Builders(context)
    builders.package = Package(DEEPSPEED, tmp_path, "version='0.18.9'")
    calls = [{**call(""), "sources": [str(tmp_path / "shm.cpp")]}]
    builders.by_op = {"deepspeed_shm_comm": {"cpu": {"sources": [], "requires": [], "calls": calls}}}
    ((recipe, _),) = plan_builder(context, builders, "deepspeed_shm_comm").variants
    assert recipe.cpu_features == (features if context.platform.machine == "x86_64" else ())


@pytest.mark.parametrize(
    ("system", "machine", "name", "folder", "refusal"),
    [
        ("linux", "aarch64", "deepspeed_shm_comm", "x86_64", "only for x86-64"),
        ("linux", "aarch64", "deepspeed_shm_comm", "arm64", ""),
        ("win32", "x86_64", "deepspeed_shm_comm", "arm64", "only for Linux"),
        ("darwin", "aarch64", "cpu_adam", "arm64", "Apple's clang lacks"),
    ],
)
def test_what_deepspeed_cannot_build_on_a_platform(tmp_path, system, machine, name, folder, refusal):
    (tmp_path / folder).mkdir()
    context = open_context(load_settings(tmp_path), Reporter())
    context.platform = platform_for(system, machine)
    context.compiler = SimpleNamespace(command=(sys.executable,))  # which takes no -fopenmp
    builders = Builders(context)
    builders.package = Package(DEEPSPEED, tmp_path, "version='0.18.2'")
    calls = [{**call(""), "sources": [str(tmp_path / "shm.cpp")], "cflags": ["-fopenmp"]}]
    builders.by_op = {name: {"cpu": {"sources": [], "requires": [], "calls": calls}}}
    if refusal:
        with pytest.raises(Unbuildable, match=refusal):
            plan_builder(context, builders, name)
    else:
        assert plan_builder(context, builders, name).variants
