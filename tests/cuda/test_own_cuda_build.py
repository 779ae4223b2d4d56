"""A package that runs nvcc itself."""

import pytest
from support import Project, from_pack, results, without_toolchain

from freeze_ops.runtime import gpu


@pytest.mark.slow
def test_it_is_built_for_the_stated_architectures(tmp_path, cuda_build):
    project = Project(tmp_path, "gpu")
    project.settings('[tool.freeze-ops]\ncuda-arch = ["8.0", "9.0"]')
    traced = project.cli("trace", "nvcc_app.py", "factor")
    assert results(traced.stdout) == ["2", "3"] and "warning" not in traced.stderr
    project.cli("prebuild")
    archs = {op.name: op.variants[0].cuda_binary for op in project.manifest.ops}
    assert archs == {"doubles": ("8.0", "9.0"), "triples": ("8.0", "9.0")}
    assert results(from_pack(project, "nvcc_app.py", arguments=["factor"]).stdout) == ["2", "3"]


@pytest.mark.gpu
def test_it_runs_frozen_with_the_toolkit_hidden(tmp_path, cuda_build):
    if gpu.visible_gpu() is None:
        pytest.skip("needs an NVIDIA GPU")
    project = Project(tmp_path, "gpu")
    project.settings(f'[tool.freeze-ops]\ncuda-arch = ["{gpu.visible_gpu()}"]')
    assert results(project.cli("trace", "nvcc_app.py", "last").stdout) == ["62", "93"]
    assert "bundling project:doubles (traced): cuda" in project.freeze("nvcc_app.py").output
    assert results(without_toolchain(project.root / "dist/nvcc_app/nvcc_app", "last").stdout) == ["62", "93"]
