import pytest

from freeze_ops.installed import require_torch
from freeze_ops.toolchain import nvcc_candidates


@pytest.fixture(scope="module", autouse=True)
def cuda_build(shared_folder):
    if not require_torch().states("cuda") or not nvcc_candidates():
        pytest.skip("needs a CUDA build of torch, and nvcc")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("FREEZE_OPS_ACCELERATOR")
        yield
