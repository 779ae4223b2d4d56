"""Run this in a venv of each torch and DeepSpeed that docs/reference/compatibility.md lists."""

import shutil
from pathlib import Path

import pytest
from support import FIXTURES, HAZARD_RESULTS, clean_room, hazard_project, linux_only, results

pytestmark = [pytest.mark.slow, linux_only]


def test_a_frozen_app_with_these_versions(tmp_path):
    project = hazard_project(tmp_path, FREEZE_OPS_CPU="v3")
    shutil.copy(FIXTURES / "apps/trainer.py", project.root)
    assert results(project.cli("trace", "trainer.py", "hazards", "main").stdout) == HAZARD_RESULTS
    log = project.freeze("trainer.py", "--exclude-module=pytest").output
    assert "did not compile; building it plainly" not in log
    bundle = Path(project.root, "dist/trainer")

    def frozen(*arguments):
        # DeepSpeed 0.15.0 cannot load its own checkpoints under torch 2.6's default, frozen or not.
        variables = {"MASTER_PORT": "29500", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
        return clean_room(bundle, "trainer", *arguments, **variables).stdout

    assert results(frozen("hazards", "main")) == HAZARD_RESULTS
    optimizers = frozen("optimizers")
    assert optimizers.count("/freeze_ops_pack/ops/") == 2
    expected = float(results(project.python("trainer.py", "reference").stdout)[0])
    assert [float(line.split()[1]) for line in results(optimizers)] == pytest.approx([expected] * 2, rel=1e-5)
    assert results(frozen("zero", "2"))[0].startswith("zero2") and results(frozen("zero", "3"))[0].startswith("zero3")
    assert results(frozen("report"))[0] == "True False"
    assert len(results(frozen("by_deepspeed"))) == 3


def test_the_built_in_ops_with_this_torch(tiny):
    tiny.cli("prebuild", "--ops", "builtin:all", "--cpu", "v3")
    assert tiny.evaluate(
        "[load('cpu_adam').create_adam(0, 1, 1, 1, 1, 1, True, False), load('fused_adam').__name__]"
    ) == [0, "fused_adam"]
