"""What a freeze would add to an app, without the minutes that freezing torch takes."""

import pytest
from support import Project, plan_of, posix_only

from freeze_ops import BuildError, SettingsError
from freeze_ops.bundling import modules_to_follow
from freeze_ops.installed import package_modules


def plan(folder, code, *packages):
    project = Project(folder)
    project.settings("")
    modules = {name: path for package in packages for name, path in package_modules(package).items()}
    project.write("app.py", code)
    return plan_of(folder, modules)


def test_an_app_with_no_ops_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "nowhere")
    planned = plan(tmp_path, "import torch", "torch", "numpy")
    assert planned.pack is None and not modules_to_follow(planned).modules and not (tmp_path / "build").exists()


@posix_only
@pytest.mark.parametrize("compiler", ["nowhere", "failing"])
def test_a_failure_is_an_error_unless_deepspeed_is_only_a_dependency(tmp_path, monkeypatch, caplog, compiler):
    pytest.importorskip("deepspeed")
    failing = Project(tmp_path).write("failing", '#!/bin/sh\n[ "$1" = --version ]')
    failing.chmod(0o755)
    monkeypatch.setenv("CXX", str(tmp_path / compiler))
    with pytest.raises(BuildError, match=r"no C\+\+ compiler|deepspeed:\w+ .* failed"):
        plan(tmp_path, "import deepspeed", "torch", "deepspeed")
    planned = plan(tmp_path, "import a_library", "torch", "deepspeed")
    assert planned.pack.manifest.ops == () and "left out deepspeed:cpu_adam" in caplog.text
    assert "deepspeed.ops.op_builder.cpu.cpu_adam" in modules_to_follow(planned).modules


def test_a_bare_name_in_the_code_follows_the_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("FREEZE_OPS_OPS", "builtin:cpu_adam")
    planned = plan(tmp_path, "import freeze_ops\nfreeze_ops.load('cpu_adam')")
    assert [op.full_name for op in planned.pack.manifest.ops] == ["builtin:cpu_adam"]


def test_only_a_remembered_op_is_blamed_on_the_last_prebuild(tiny):
    tiny.write("prebuild_app.py", "import freeze_ops\nfreeze_ops.load('nothing')")
    with pytest.raises(SettingsError, match="no op named 'nothing'") as refusal:
        plan_of(tiny.root, script="prebuild_app.py")
    assert "last prebuild" not in str(refusal.value)

    tiny.cli("prebuild", "--ops", "tiny")
    tiny.settings("")
    with pytest.raises(SettingsError, match="It is in the last prebuild"):
        plan_of(tiny.root, script=tiny.write("other.py", "").name)
