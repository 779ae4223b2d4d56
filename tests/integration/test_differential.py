"""Compiled programs, run from a pack, against eager. Run `-m slow` in a venv of each torch that is supported."""

import random
import re

import pytest
from support import FIXTURES, Project, from_pack, linux_only, read_evidence, results

from freeze_ops.installed import require_torch
from freeze_ops.runtime.systems import SYSTEM

pytestmark = [
    linux_only,
    pytest.mark.skipif("avx2" not in SYSTEM.cpu_features, reason="needs AVX2"),
    pytest.mark.skipif(require_torch().release < (2, 11), reason="needs torch 2.11"),
]

PROGRAMS = re.findall(r'"(\w+)": lambda', (FIXTURES / "compiled/programs.py").read_text())
REDUCTIONS = PROGRAMS[: PROGRAMS.index("cumulative_sum")]
THREADS = ("1", "2", "17", "48")
CUSTOM_GRADIENT = """
import sys, torch
@torch.library.custom_op("demo::scale", mutates_args=())
def scale(x: torch.Tensor) -> torch.Tensor:
    return x * 2
scale.register_fake(torch.empty_like)
scale.register_autograd(lambda _, gradient: gradient * 2.0)
x = torch.ones(4, requires_grad=True)
torch.compile(lambda x: scale(x).sum())(x).backward()
torch.set_default_dtype(getattr(torch, sys.argv[2]))
with torch.autocast("cpu", getattr(torch, sys.argv[1])):
    print("RESULT", x.grad[0].item(), torch.compile(lambda x: x @ x)(torch.ones(8, 8, dtype=torch.float32)).dtype)
print("RESULT", torch.compile(lambda x: x / 2)(torch.arange(4)).dtype)
"""


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "project", "compiled", TORCHINDUCTOR_CACHE_DIR=tmp_path / "traced")
    project.settings('[tool.freeze-ops]\ncpu = "v3"')
    project.variables |= {"ATEN_CPU_CAPABILITY": "avx2", "OMP_WAIT_POLICY": "passive"}
    return project


@pytest.mark.parametrize(
    "programs",
    [random.Random(0).sample(REDUCTIONS, 4), pytest.param(PROGRAMS, marks=pytest.mark.slow)],
    ids=["a few", "all"],
)
def test_any_number_of_threads_and_a_size_that_was_not_traced(project, tmp_path, programs):
    assert len(PROGRAMS) > 30
    traced = results(project.cli("trace", "programs.py", "2", "256", *programs).stdout)
    assert [line for line in traced if not line.endswith("right")] == []
    assert read_evidence(project.root / "freeze-ops.trace.json").used.programs == ()  # Inductor's are not the app's
    project.cli("prebuild", FREEZE_OPS_EAGER_FALLBACK="false")  # so that a kernel's absence is an error

    arguments = [",".join(THREADS), "256,777", *programs]
    output = from_pack(project, "programs.py", arguments=arguments, TORCHINDUCTOR_CACHE_DIR=tmp_path / "cold").stdout
    assert [line for line in results(output) if not line.endswith("right")] == []
    assert {(line.split()[0], line.split()[2]) for line in results(output)} == {
        (a, b) for a in programs for b in THREADS
    }
    assert f"{programs[0]} 777 48 right" in results(output) and "KERNELS 0" not in output


@pytest.mark.slow
def test_a_shipped_graph_does_not_outlive_an_edit_or_another_dtype(project, tmp_path):
    project.write("app.py", CUSTOM_GRADIENT)
    project.cli("trace", "app.py", "bfloat16", "float32")
    project.cli("prebuild")
    project.write("app.py", CUSTOM_GRADIENT.replace("* 2.0", "* 3.0"))
    output = from_pack(project, "app.py", arguments=["float16", "float64"], TORCHINDUCTOR_CACHE_DIR=tmp_path / "cold")
    assert results(output.stdout) == ["3.0 torch.float16", "torch.float64"]
