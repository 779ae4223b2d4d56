"""A frozen and pruned app on a real GPU, with the toolkit, the compilers and Python hidden.

FREEZE_OPS_TEST_PACKS may name a folder of the packs below, compiled on a machine that has no GPU.
"""

import os
import shutil
import sys
from pathlib import Path

import pytest
from support import HEAVY_PACKAGES, Project, finished, results, without_toolchain

from freeze_ops.runtime import gpu
from freeze_ops.runtime.systems import SYSTEM

pytestmark = pytest.mark.gpu
PACKS = {
    "full": "--ops builtin:fused_adam,cpu_adam,fused_adam,deepspeed_shm_comm,triton:all --cuda-arch {gpu}",
    "sm80": "--ops builtin:fused_adam --cpu v3 --cuda-arch 8.0",
    "ptx80": "--ops builtin:fused_adam --cpu v3 --cuda-arch 8.0+PTX",
}
TOLERANCES = (2e-6, 1e-2, 8e-2)


@pytest.fixture(scope="module")
def app(tmp_path_factory, cuda_build):
    if gpu.visible_gpu() is None:
        pytest.skip("needs an NVIDIA GPU")
    project = Project(tmp_path_factory.mktemp("gpu"), "gpu")
    for name, flags in PACKS.items():
        if made := os.environ.get("FREEZE_OPS_TEST_PACKS"):
            shutil.copytree(Path(made, name), project.root / name)
        else:
            project.cli(
                "prebuild",
                *flags.format(gpu=gpu.visible_gpu()).split(),
                "--out",
                name,
                CUDA_VISIBLE_DEVICES="",
            )
    project.settings('[tool.freeze-ops]\nprebuilt = "full"\nprune = true')
    project.freeze(
        "gpu_app.py",
        "--hidden-import=triton.tools.tensor_descriptor",
        *(f"--exclude-module={name}" for name in HEAVY_PACKAGES),
    )
    return project


def run(app, *arguments, status=0, **variables):
    return without_toolchain(app.root / "dist/gpu_app/gpu_app", *arguments, status=status, **variables)


def assert_matches_adamw(output, device):
    untouched, *errors, loaded = results(output.stdout)
    assert untouched.endswith("False") and [line.split()[0] for line in errors] == [device] * 3
    assert all(float(line.split()[1]) < limit for line, limit in zip(errors, TOLERANCES, strict=True)), errors
    print(errors, loaded)
    return loaded


@pytest.mark.parametrize("name", ["deepspeed:fused_adam", "builtin:fused_adam"])
def test_fused_adam_with_the_gpu_and_with_it_hidden(app, name):
    loaded = assert_matches_adamw(run(app, "adam", name), "cuda")
    assert "cuda sm_" in loaded and "/_internal/freeze_ops_pack/ops/" in loaded
    assert_matches_adamw(run(app, "adam", name, CUDA_VISIBLE_DEVICES=""), "cpu")


def test_avx512_gets_the_v4_cpu_adam(app):
    if "avx512vl" not in SYSTEM.cpu_features:
        pytest.skip("needs AVX-512")
    assert "/ops/cpu_adam.x86-64-v4." in assert_matches_adamw(run(app, "adam", "cpu_adam"), "cpu")


@pytest.mark.parametrize(("offload", "op"), [("cpu", "cpu_adam x86-64"), ("none", "fused_adam cuda")])
def test_zero2(app, offload, op):
    _, on_gpu, loaded = results(run(app, "zero", offload).stdout)
    _, hidden, _ = results(run(app, "zero", offload, CUDA_VISIBLE_DEVICES="").stdout)
    (device, first, last), (other, _, same) = on_gpu.split(), hidden.split()
    assert (device, other) == ("cuda", "cpu") and op in loaded
    assert float(last) < float(first) and float(last) == pytest.approx(float(same), rel=1e-4)


def test_another_architecture_needs_ptx(app):
    here = gpu.visible_gpu()
    if here.major <= 8:
        pytest.skip("needs a GPU newer than 8.x")
    message = run(app, "adam", "builtin:fused_adam", app.root / "sm80", status=1).stderr
    assert f"cuda sm_80: this GPU is sm_{here.number}" in message and f'Add "{here}" to cuda-arch' in message
    assert "PTX 8.0" in assert_matches_adamw(run(app, "adam", "builtin:fused_adam", app.root / "ptx80"), "cuda")


def test_triton_kernels_of_any_signature(app):
    *same, loaded = results(run(app, "kernels").stdout)
    assert same == ["True"] * 4 and "cuda_utils" in loaded


def test_torch_compile(app):
    output = run(app, "compiled")
    assert results(output.stdout) == ["True"] * 3 and "eagerly" not in output.stderr


def test_each_library_is_there_once_and_the_drivers_never(app):
    bundle = app.root / "dist/gpu_app/_internal"
    assert not [*bundle.rglob("libcuda.so*"), *bundle.rglob("libnvidia-*")]
    for pattern, owner in [("libcudart.so*", "nvidia"), ("libgomp.so*", "torch")]:
        places = [path.relative_to(bundle) for path in bundle.rglob(pattern) if not path.is_symlink()]
        assert [place.parts[0] for place in places] == [owner], places


def test_verify(app):
    output = finished([sys.executable, "-m", "freeze_ops", "verify", app.root / "dist/gpu_app"]).stdout
    assert "loaded  deepspeed:fused_adam: cuda sm_" in output and "loaded  triton:cuda_utils" in output
