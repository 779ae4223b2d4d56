"""What the person using an app sees, and what its code can catch, when an op is missing."""

import pytest
from support import TINY, results

CATCHES = """
import freeze_ops, torch
freeze_ops.install()
from deepspeed.ops import adagrad, adam, lion

for optimizer in (adam.DeepSpeedCPUAdam, adam.FusedAdam, lion.DeepSpeedCPULion, adagrad.DeepSpeedCPUAdagrad):
    try:
        optimizer([torch.ones(2, requires_grad=True)])
    except freeze_ops.OpUnavailableError as error:
        print("RESULT", error.summary.split()[0])
"""


def test_deepspeeds_optimizers_let_the_error_through(tiny):
    pytest.importorskip("deepspeed")
    tiny.cli("prebuild")
    output = tiny.python("-c", CATCHES)
    assert results(output.stdout) == ["'cpu_adam'", "'fused_adam'", "'cpu_lion'", "'cpu_adagrad'"]
    assert "Traceback" not in output.stderr


def test_the_advice_to_the_author_comes_once_and_last(tiny):
    tiny.cli("prebuild")
    said = tiny.python("-c", "import freeze_ops; freeze_ops.install(); freeze_ops.load('other')", status=1).stderr
    assert said.count("For the app's author") == 1
    assert said.splitlines()[-1].startswith("For the app's author: Add")


def test_available_unfrozen_compiles_and_loads_nothing(cold):
    code = "import freeze_ops as f; print('RESULT', f.available('tiny'), f.available('other'), f.loaded())"
    assert results(cold.python("-c", code).stdout) == ["True False []"]
    assert not (cold.cache / "v1/steps").exists()
    assert results(cold.python("-c", code, CXX="nowhere").stdout) == ["False False []"]


def test_deepspeed_is_not_given_a_projects_op_of_the_same_name(tiny):
    pytest.importorskip("deepspeed")
    tiny.settings(TINY.replace("extensions.tiny", "extensions.cpu_adam"))
    tiny.cli("prebuild")
    assert results(tiny.python("-c", CATCHES).stdout)[0] == "'deepspeed:cpu_adam'"
