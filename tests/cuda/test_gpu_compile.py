"""torch.compile in a frozen app on a real GPU, with the toolchain hidden."""

import pytest
from support import HEAVY_PACKAGES, Project, results, without_toolchain

from freeze_ops.runtime import gpu

pytestmark = pytest.mark.gpu
MODES = ("default", "reduce-overhead")


@pytest.fixture(scope="module")
def app(tmp_path_factory, cuda_build):
    if gpu.visible_gpu() is None:
        pytest.skip("needs an NVIDIA GPU")
    project = Project(tmp_path_factory.mktemp("compiled"), "gpu")
    project.settings("")
    project.traced = results(project.cli("trace", "compiled_app.py", *MODES, "8").stdout)
    project.freeze("compiled_app.py", *(f"--exclude-module={name}" for name in (*HEAVY_PACKAGES, "deepspeed")))
    return project


def run(app, folder, *tasks):
    """As another user, whose home is not there."""
    program = app.root / "dist/compiled_app/compiled_app"
    return without_toolchain(program, *tasks, HOME="/nowhere", USER="customer", TMPDIR=str(folder))


@pytest.mark.parametrize("mode", MODES)
def test_a_customers_first_call_comes_from_the_caches(app, tmp_path, mode):
    output = run(app, tmp_path, mode)
    assert results(output.stdout) == [app.traced[MODES.index(mode)]] and "HITS 2 0" in output.stdout
    assert not list(tmp_path.rglob("*.ttir")), "Triton compiled a kernel"


@pytest.mark.parametrize("size", ["8", "16"], ids=["traced", "untraced"])
def test_a_cpu_tensor_in_a_backward_pass(app, tmp_path, size):
    output = run(app, tmp_path, size)
    assert results(output.stdout) == ["True"] and "torch/_dynamo" not in output.stderr
    assert size != "8" or "eagerly" not in output.stderr
