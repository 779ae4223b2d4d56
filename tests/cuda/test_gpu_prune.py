"""`prune = "runs"` on a real GPU, in whatever else the environment holds."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support import Project, results, without_toolchain

from freeze_ops.runtime import gpu

pytestmark = pytest.mark.gpu

MODELS = ("convolutional", "transformer", "deepspeed", "compiled")
SETTINGS = """
[tool.freeze-ops]
prune = "runs"
cuda-arch = ["{arch}"]
cpu = "v3"

[tool.freeze-ops.runs.train]
command = ["models_app.py", "{model}", "8", "float32"]
match = "^RESULT"
"""


@pytest.fixture(scope="module")
def builds(tmp_path_factory, cuda_build):
    """Each model's project, and its build as a future."""
    if gpu.visible_gpu() is None:
        pytest.skip("needs an NVIDIA GPU")
    builds = {}
    with ThreadPoolExecutor() as pool:
        for model in MODELS:
            project = Project(tmp_path_factory.mktemp(model), "gpu")
            project.settings(SETTINGS.format(arch=gpu.visible_gpu(), model=model))
            builds[model] = project, pool.submit(project.cli, "build")
        yield builds


def frozen(builds, model, *arguments, status=0):
    project, build = builds[model]
    build.result()
    return without_toolchain(project.root / "dist/models_app/models_app", *arguments, status=status)


@pytest.mark.parametrize("model", MODELS)
def test_it_is_proven_with_stubs(builds, model):
    project, build = builds[model]
    print(build.result().output)
    assert "as plain: exit status 0; 3 printed lines" in build.result().stdout
    (cufft,) = project.root.glob("dist/models_app/_internal/nvidia/*/lib/libcufft.so*")
    assert cufft.stat().st_size < 100_000


@pytest.mark.parametrize("model", MODELS)
def test_a_batch_size_and_a_dtype_that_were_not_traced(builds, model):
    arguments = (model, "37", "bfloat16")
    output = frozen(builds, model, *arguments)
    losses = list(map(float, results(output.stdout)))
    plain = list(map(float, results(builds[model][0].python("models_app.py", *arguments).stdout)))
    assert losses == pytest.approx(plain, rel=0.01) and len(losses) == 3
    assert "was pruned" not in output.stderr


def test_an_untraced_fft_raises_and_names_keep(builds):
    failed = frozen(builds, "transformer", "fft", status=1)
    print(failed.stderr)
    assert 'add "libcufft" to keep' in failed.stderr and "RuntimeError: cuFFT error" in failed.stderr
    assert not results(failed.stdout)
