from pathlib import Path

import pytest
from support import Project, inventory_of, plan_of

from freeze_ops.bundling import Claim, Entry, Kind, reachable_modules
from freeze_ops.bundling.never_run import is_never_run
from freeze_ops.config import load_settings
from freeze_ops.integrations import App, AppFindings, integrations_of, open_context
from freeze_ops.integrations.deepspeed import scan as deepspeed_scan
from freeze_ops.integrations.project import names_loaded_by
from freeze_ops.integrations.torch.scan import loader_callers
from freeze_ops.record import Evidence
from freeze_ops.reporter import Reporter


def app_of(folder, code):
    (folder / "app.py").write_text(code)
    return App(folder, [folder / "app.py"], Evidence())


def findings_of(folder, code):
    findings = AppFindings()
    for integration in integrations_of(open_context(load_settings(folder), Reporter())):
        integration.scan(app_of(folder, code), findings)
    return findings


@pytest.mark.parametrize(
    ("code", "ops"),
    [
        ("from deepspeed.ops.lion import DeepSpeedCPULion as L", {"cpu_lion"}),
        ("deepspeed.ops.lamb.FusedLamb(p)", {"fused_lamb"}),
        ("c = {'optimizer': {'type': 'Lion', 'params': f(x)}, **more}", {"cpu_lion", "fused_lion"}),
        ("c = dict(optimizer=dict(type='Adagrad'))", {"cpu_adagrad"}),
        ("c['optimizer']['type'] = 'lamb'", {"fused_lamb"}),
        ("""c = '{"optimizer": {"type": "Lamb"}}'""", {"fused_lamb"}),
        ("TrainingArguments(deepspeed='ds.json')", {"cpu_adagrad"}),
        ("c = {'zero_optimization': {'offload_param': {'device': 'nvme'}}}", {"async_io"}),
        ("init_inference(model, kernel_inject=True)", {"transformer_inference"}),
        ("c = {'aio': {'use_gds': True}, 'compile': {'deepcompile': True}}", {"gds", "dc"}),
        ("c['zero_optimization']['reflow'] = {}", {"reflow_cpu_adam", "reflow_cpu_lion"}),
        ("# DeepSpeedCPULion\nanimal = {'type': 'Lion'}; f('absent.json')", set()),
    ],
)
def test_the_ops_that_code_implies(tmp_path, code, ops):
    (tmp_path / "ds.json").write_text('\ufeff{"optimizer": {"type": "Adagrad"}}', encoding="utf-8")
    assert set(deepspeed_scan.scan_app(app_of(tmp_path, code)).reasons_by_op) == ops


@pytest.mark.parametrize(
    ("code", "calls"),
    [
        ("from torch.utils.cpp_extension import load_inline", True),
        ("import torch.utils.cpp_extension as ext\next.load('a', [])", True),
        ("torch.utils.cpp_extension._jit_compile()", True),
        ("from torch.utils.cpp_extension import CUDA_HOME\njson.load(f)", False),
    ],
)
def test_calls_to_the_jit_loader(tmp_path, code, calls):
    assert bool(loader_callers(app_of(tmp_path, code))) is calls


def test_our_own_load(tmp_path):
    code = "import freeze_ops as f\nfrom freeze_ops import load\nf.load('a'); load('b'); json.load('c'); load(name)"
    assert set(names_loaded_by(app_of(tmp_path, code).own_modules[0])) == {"a", "b"}


def test_the_script_is_shipped_as_text_only_if_a_compiler_reads_it(tmp_path):
    assert findings_of(tmp_path, "@triton.jit\ndef kernel(): ...").kernel_modules[0].place == "app.py"
    assert findings_of(tmp_path, "torch.compile(model)").compiled_modules == []


def test_following_the_apps_own_imports(tmp_path):
    (tmp_path / "mine").mkdir()
    for name, code in {
        "app": "import mine.a, json",
        "mine/__init__": "",
        "mine/a": "from . import b",
        "mine/b": "",
        "mine/c": "",
    }.items():
        (tmp_path / f"{name}.py").write_text(code)
    assert set(reachable_modules([tmp_path / "app.py"])) == {"mine", "mine.a", "mine.b"}


def test_what_leaves_a_bundle():
    assert all(map(is_never_run, ["torch/test/basic", "torch/bin/protoc", "torch/lib/libtorchbind_test.so"]))
    assert not any(map(is_never_run, ["torch/bin/torch_shm_manager", "torch/testing/x.py", "mine/test/x"]))


def test_no_part_of_the_driver_or_of_glibc_stays_whoever_found_it(tmp_path):
    app = Project(tmp_path).write("app.py", "")
    places = ["libcuda.so.1", "libmvec.so.1", "nvidia/cu13/lib/libcudart.so.13"]
    found = [Entry(Kind.FILE, place, "", app, Claim.NAMED) for place in places]
    inventory = inventory_of(tmp_path, *found, overrides={"include-files": ["app.py"]})
    assert list(inventory.left_out) == places[:2] and places[2] in inventory.files


@pytest.mark.parametrize(
    ("name", "is_pruned"),
    [
        ("libnvrtc.alt.so.13", True),
        ("libnvrtc-builtins.alt.so.13.0", True),
        ("libnvrtc.so.13", False),
        ("libnvrtc-builtins.so.13.0", False),
        ("libcusolverMg.so.12", False),
    ],
)
def test_prune_drops_the_second_nvrtc_unless_a_run_opened_it(tmp_path, name, is_pruned):
    place = f"nvidia/cu13/lib/{name}"
    app = Project(tmp_path).write("app.py", "")
    for claim in (Claim.SPARE, Claim.USED):
        found = [Entry(Kind.FILE, place, "", app, claim), Entry(Kind.LINK, name, "", Path(place))]
        inventory = inventory_of(tmp_path, *found, overrides={"prune": True})
        assert set(inventory.left_out) == ({place, name} if is_pruned and claim is Claim.SPARE else set())


@pytest.mark.parametrize(
    ("code", "ships"),
    [
        ("# torch.jit.script, triton.jit\n'''from torch.jit import script'''", False),
        ("import torch\nprint('torch.jit.script'); torch.jit.load(f).script", False),
        ("from torch import jit as j\nj.script(f)", True),
        ("from torch.jit import (\n    trace,\n    script as s,\n)\n@s\ndef f(): ...", True),
        ("from torch.jit import *\nscript(f)", True),
        ("import triton as t\n@t.jit\ndef f(): ...", True),
    ],
)
def test_only_code_that_uses_a_compiler_ships_source(tmp_path, code, ships):
    findings = findings_of(tmp_path, code)
    assert bool(findings.compiled_modules or findings.kernel_modules) is ships


def test_a_library_that_is_installed_in_place_is_not_the_apps_code(tmp_path, monkeypatch):
    project = Project(tmp_path)
    project.write("app.py", "")
    modules = {"triton": project.write("checkout/triton/__init__.py", ""), "mine": project.write("mine.py", "")}
    monkeypatch.syspath_prepend(tmp_path / "checkout")
    app = plan_of(tmp_path, modules).app
    assert [module.name for module in app.own_modules] == ["__main__", "mine"] and not app.library_modules
