"""DeepSpeed's cpu_adam for two Pythons and two torch releases. uv must be able to find or fetch those."""

import os

import pytest
from support import Project, finished, linux_only, results
from uv import find_uv_bin

pytestmark = [pytest.mark.slow, linux_only]
PYTHONS = ("3.11", "3.12")
TORCHES = tuple(os.environ.get("FREEZE_OPS_TEST_TORCHES", "2.11.0,2.13.0").split(","))
STEP = """
import sys, torch
from deepspeed.ops.adam import DeepSpeedCPUAdam
weight = torch.nn.Parameter(torch.ones(100))
weight.grad = torch.ones(100)
optimizer = DeepSpeedCPUAdam([weight], lr=0.1)
optimizer.step()
print("RESULT", round(weight[0].item(), 4), optimizer.ds_opt_adam.__file__)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("matrix"))
    project.settings('[project]\nname = "adam"\nversion = "1.0"')
    # No such release exists, and the others must still finish.
    matrix = ["--python", ",".join(PYTHONS), "--torch", ",".join(("2.6.99", *TORCHES))]
    project.output = project.cli("wheel", *matrix, "--ops=deepspeed:cpu_adam", "--cpu=v2", status=1).output
    return project


def test_a_combination_that_fails_is_reported(project):
    assert "2 of 6 combinations failed: Python 3.11, torch 2.6.99; Python 3.12, torch 2.6.99" in project.output
    assert (project.root / "dist/index.html").read_text().count("<a ") == 4


@pytest.mark.parametrize("torch", TORCHES)
@pytest.mark.parametrize("python", PYTHONS)
def test_each_installs_and_steps_with_no_compiler(project, tmp_path, python, torch):
    uv = find_uv_bin()
    finished([uv, "venv", "--python", python, tmp_path / "env"])
    program = tmp_path / "env/bin/python"
    # With uv, which has these releases of torch in its cache by now.
    places = [
        f"--find-links={place}" for place in (project.root / "dist", *os.environ.get("PIP_FIND_LINKS", "").split())
    ]
    finished([uv, "pip", "install", "--python", program, *places, "adam-ops", f"torch=={torch}"])
    (line,) = results(finished([program, "-c", STEP], env={"PATH": "/nowhere", "HOME": str(tmp_path)}).stdout)
    assert line.startswith("0.9 ") and "/_freeze_ops_adam_ops/ops/ops/cpu_adam.x86-64-v2." in line
    assert list(tmp_path.glob(f"env/lib/*/site-packages/adam_ops-1.0+torch{torch}*.dist-info"))
