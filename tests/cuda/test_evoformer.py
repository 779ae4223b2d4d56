"""DeepSpeed's evoformer_attn, built with the GPU hidden. It takes minutes to compile.

FREEZE_OPS_TEST_PACKS may name a folder whose `evoformer` is that pack, compiled on another machine.
"""

import importlib.util
import os
import shutil
from pathlib import Path

import pytest
from support import Project, results

from freeze_ops.runtime import gpu


@pytest.mark.slow
def test_list_says_what_to_install(tmp_path, cuda_build):
    if importlib.util.find_spec("cutlass_library"):
        pytest.skip("nvidia-cutlass is installed")
    listed = Project(tmp_path).cli("list", FREEZE_OPS_ACCELERATOR="cuda", FREEZE_OPS_CUDA_ARCH="9.0", COLUMNS=500)
    (line,) = (line for line in listed.stdout.splitlines() if "evoformer_attn" in line)
    assert "pip install nvidia-cutlass" in line


@pytest.mark.gpu
def test_it_agrees_with_plain_attention(tmp_path, cuda_build):
    if gpu.visible_gpu() is None:
        pytest.skip("needs an NVIDIA GPU")
    project = Project(tmp_path, "gpu")
    project.settings("")
    if made := os.environ.get("FREEZE_OPS_TEST_PACKS"):
        shutil.copytree(Path(made, "evoformer"), project.pack)
    elif importlib.util.find_spec("cutlass_library"):
        project.cli("prebuild", "--ops=evoformer_attn", f"--cuda-arch={gpu.visible_gpu()}", CUDA_VISIBLE_DEVICES="")
    else:
        pytest.skip("needs nvidia-cutlass")
    code = "import freeze_ops, runpy; freeze_ops.install('build/freeze-ops'); runpy.run_path('evoformer_app.py')"
    *errors, loaded = results(project.python("-c", code).stdout)
    print(errors, loaded)
    assert len(errors) == 4 and max(map(float, errors)) < 1e-2
    assert str(project.pack / "ops" / "evoformer_attn.") in loaded
