"""Compiling for the GPU, which needs nvcc and no GPU."""

import re
import shutil
from pathlib import Path

import pytest
from support import TINY, Project, finished

from freeze_ops.installed import TORCH
from freeze_ops.integrations.deepspeed.builders import DEEPSPEED
from freeze_ops.integrations.triton import TRITON
from freeze_ops.toolchain import cuda_toolkit as toolkit

WITH_KERNEL = TINY.replace('"tiny.cpp"', '"tiny.cpp", "kernel.cu"')


@pytest.fixture
def project(tiny):
    tiny.settings(WITH_KERNEL)
    tiny.variables["CUDA_VISIBLE_DEVICES"] = ""
    return tiny


def archs(project):
    (variant,) = project.manifest.ops[0].variants
    return " ".join(variant.cuda_binary), " ".join(variant.cuda_ptx)


def test_the_binary_holds_what_was_asked_for_and_the_manifest_says_so(project):
    project.settings(WITH_KERNEL + 'cuda-cflags = "-arch=native -gencode arch=compute_86,code=sm_86"')
    output = project.cli("prebuild", "--cuda-arch", "sm_80+PTX;9.0a 3.5")
    assert "left out cuda-arch 3.5" in output.stderr and archs(project) == ("8.0 9.0a", "8.0")
    assert project.evaluate("load('tiny').value()") == 42
    assert "NVIDIA 8.0 and newer" in project.cli("inspect", project.pack).stdout
    (variant,) = project.manifest.ops[0].variants
    assert not variant.libraries and any("libcudart" in name for name in variant.package_libraries)
    triton = TRITON.find()
    reader = shutil.which("cuobjdump") or (triton and triton.folder / "backends/nvidia/bin/cuobjdump")
    if not reader:
        pytest.skip("needs cuobjdump for a second opinion")
    listing = finished([reader, "--list-elf", "--list-ptx", project.pack / variant.file.path]).stdout
    found = set(re.findall(r"sm_\w+\.\w+", listing.replace("90a", "90")))  # older ones omit the suffix
    assert found == {"sm_80.cubin", "sm_90.cubin", "sm_80.ptx"}


@pytest.mark.slow
def test_the_default_is_torchs_list_with_ptx_for_the_newest(project):
    import torch

    project.cli("prebuild")
    listed = [flag[3:] for flag in torch._C._cuda_getArchFlags().split() if flag.startswith("sm_")]
    binary, ptx = archs(project)
    assert binary.replace(".", "").split() == listed and ptx == binary.split()[-1]
    project.cli("prebuild", TORCH_CUDA_ARCH_LIST="8.6")
    assert archs(project) == ("8.6", "")


@pytest.mark.slow
def test_an_awkward_path_stays_text_for_nvcc(tmp_path):
    project = Project(tmp_path / "a b $HOME 'q' é", "tiny", FREEZE_OPS_CACHE=tmp_path / "c $x")
    project.settings(WITH_KERNEL)
    project.cli("prebuild", "--cuda-arch", "8.0")
    assert archs(project) == ("8.0", "") and not project.compiles("--cuda-arch", "8.0")
    project.write("kernel.cu", (project.root / "kernel.cu").read_text().replace("*= 2", "*= 3"))
    assert project.compiles("--cuda-arch", "8.0")


@pytest.mark.slow
def test_two_builds_in_different_folders_give_the_same_bytes(tmp_path):
    anonymous = "namespace { __global__ void k() {} struct R { void run() { k<<<1, 1>>>(); } }; auto r = &R::run; }"
    files = []
    for folder in (tmp_path / "one", tmp_path / "another/deeper"):
        project = Project(folder, "tiny", FREEZE_OPS_CACHE=folder / "cache")
        for name in ("a", "b"):
            project.write(f"{name}/same.cu", anonymous)
        project.settings(WITH_KERNEL.replace('"kernel.cu"', '"kernel.cu", "*/same.cu"'))
        project.cli("prebuild", "--cuda-arch", "9.0+PTX")
        files.append(project.manifest.files)
    assert files[0] == files[1]


@pytest.mark.slow
def test_the_built_in_kernel(tmp_path):
    project = Project(tmp_path, CUDA_VISIBLE_DEVICES="")
    project.cli("prebuild", "--ops", "builtin:fused_adam", "--cpu", "v2", "--cuda-arch", "8.0,9.0+PTX")
    assert archs(project) == ("8.0 9.0", "9.0")
    assert project.evaluate("hasattr(load('fused_adam'), 'multi_tensor_adam')")


def test_deepspeed_gives_its_cuda_flavour_with_no_gpu(tmp_path):
    if DEEPSPEED.find() is None:
        pytest.skip("needs DeepSpeed")
    listing = Project(tmp_path).cli("list", "--cuda-arch", "7.5,8.0,12.0").stdout
    assert re.search(r"^fused_adam +deepspeed +yes: x86-64-v2; x86-64-v3; x86-64-v4; cuda 7.5", listing, re.M)
    assert re.search(r"^fp_quantizer +deepspeed +yes: cuda 8.0 12.0$", listing, re.M)


def test_tritons_stubs_need_no_driver(tmp_path):
    if TRITON.find() is None:
        pytest.skip("needs Triton")
    project = Project(tmp_path)
    project.cli("prebuild", "--ops", "triton:all")
    assert all(op.variants[0].needs_driver for op in project.manifest.ops) and project.manifest.ops


def test_a_toolkit_of_another_major_version(project):
    project.write("old/bin/nvcc", "#!/bin/sh\necho 'Cuda compilation tools, release 10.2, V10.2.89'").chmod(0o755)
    message = project.cli("prebuild", status=1, CUDA_HOME=project.root / "old").stderr
    assert "is CUDA 10.2; the major versions must agree" in message and "compiling" not in message


@pytest.mark.slow
def test_no_toolkit(project):
    hide = "import freeze_ops.toolchain.cuda_toolkit as t; t.nvcc_candidates = list; import freeze_ops.__main__"
    assert "no CUDA toolkit" in project.python("-c", hide, "list", "--accelerator", "cuda", status=1).stderr
    assert "the app will lack every CUDA op" in project.python("-c", hide, "list").stderr


def test_nvcc_behind_a_wrapper_and_in_conda(tmp_path, monkeypatch):
    real = toolkit.find_toolkit(TORCH.find().states("cuda"), "c++")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/nvcc").write_text(f'#!/bin/sh\nexec {real.nvcc} "$@"')
    (tmp_path / "bin/nvcc").chmod(0o755)
    monkeypatch.delenv("CUDA_HOME", raising=False)
    monkeypatch.delenv("CUDA_PATH", raising=False)
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path))
    assert tmp_path / "bin/nvcc" in toolkit.nvcc_candidates()
    monkeypatch.setattr(toolkit, "nvcc_candidates", lambda: [tmp_path / "bin/nvcc"])
    wrapped = toolkit.find_toolkit(TORCH.find().states("cuda"), "c++")
    assert wrapped.home == real.home and any(Path(folder, "cusparse.h").exists() for folder in wrapped.includes)
