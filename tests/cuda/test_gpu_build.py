"""`freeze-ops build` on a real GPU."""

import pytest
from support import HEAVY_PACKAGES, Project

from freeze_ops.runtime import gpu

pytestmark = pytest.mark.gpu

APP = """
import sys, torch, freeze_ops

weights = torch.tensor(list(open(sys.argv[1], "rb").read()), device="cuda") / 100
state = [torch.zeros_like(weights), torch.zeros_like(weights)]
flag = torch.zeros(1, dtype=torch.int, device="cuda")
adam = freeze_ops.load("fused_adam")
for step in range(1, 4):
    adam.multi_tensor_adam(2048, flag, [[2 * weights], [weights], *zip(state)], 0.1, 0.9, 0.999, 1e-8, step, 1, 1, 0)
    print("loss", weights.square().sum().item(), weights.prod().item())
"""
SETTINGS = """
[tool.freeze-ops]
ops = ["builtin:fused_adam"]
cuda-arch = ["{}"]

[tool.freeze-ops.runs.train]
command = ["train.py", "rows.txt"]
inputs = ["rows.txt"]
match = "^loss"
"""


def test_a_declared_run_is_built_and_proven(tmp_path):
    if gpu.visible_gpu() is None:
        pytest.skip("needs an NVIDIA GPU")
    project = Project(tmp_path)
    project.write("train.py", APP)
    project.write("rows.txt", "some text")
    project.settings(SETTINGS.format(gpu.visible_gpu()))
    built = project.cli("build", "--", *[f"--exclude-module={name}" for name in (*HEAVY_PACKAGES, "deepspeed")])
    print(built.output)
    assert "as plain: exit status 0; 3 printed lines; the ops fused_adam" in built.stdout
