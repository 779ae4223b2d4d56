"""csrc/'s ops against torch.optim. tests/cuda has the same checks for the GPU."""

import itertools

import pytest
import torch
from support import Project

from freeze_ops.runtime import Session
from freeze_ops.runtime.load import load_variant
from freeze_ops.runtime.systems import SYSTEM

LR, BETAS, EPS, DECAY = 1e-2, (0.9, 0.99), 1e-3, 0.1
TOLERANCE = {torch.float32: 2e-6, torch.float16: 1e-2, torch.bfloat16: 8e-2}


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    """Every variant that this CPU can run, by op."""
    project = Project(tmp_path_factory.mktemp("builtin"))
    project.cli("prebuild", "--ops", "builtin:cpu_adam builtin:fused_adam")
    session = Session(project.pack)
    found = {}
    for op in session.manifest.ops:
        refused = {rejection.variant for rejection in session.choose(op).rejections}
        found[op.name] = [load_variant(project.pack, op, v) for v in op.variants if v not in refused]
        assert all(module.__file__.startswith(str(project.pack)) for module in found[op.name])
    assert len(found["cpu_adam"]) >= (2 if "avx2" in SYSTEM.cpu_features else 1)
    return found


def step_with(name, op, adamw, step, lists):
    if name == "fused_adam":
        op.multi_tensor_adam(2048, torch.zeros(1), lists, LR, *BETAS, EPS, step, int(adamw), 1, DECAY)
        return
    op.create_adam(3, LR, *BETAS, EPS, DECAY, adamw, False)
    for grad, param, mean, square in zip(*lists, strict=True):
        op.adam_update(3, step, LR, *BETAS, EPS, DECAY, True, param, grad, mean, square)
    op.destroy_adam(3)


@pytest.mark.parametrize("name", ["cpu_adam", "fused_adam"])
@pytest.mark.parametrize("adamw", [False, True])
@pytest.mark.parametrize("dtype", list(TOLERANCE))
def test_against_torch(ops, name, adamw, dtype):
    for op, state_type in itertools.product(ops[name], {dtype, torch.float32}):
        torch.manual_seed(0)
        params = [torch.randn(size).to(dtype) for size in (1, 0, 7, 63, 64, 65, 4097, 100_003, 0)]
        wanted = [param.float().clone() for param in params]
        reference = (torch.optim.AdamW if adamw else torch.optim.Adam)(wanted, LR, BETAS, EPS, DECAY)
        moments = [[torch.zeros_like(param, dtype=state_type) for param in params] for _ in range(2)]
        for step in range(1, 6):
            grads = [torch.randn_like(param) for param in params]
            for param, grad in zip(wanted, grads, strict=True):
                param.grad = grad.float()
            reference.step()
            step_with(name, op, adamw, step, [grads, params, *moments])
        for param, mean, expected in zip(params, moments[0], wanted, strict=True):
            torch.testing.assert_close(param.float(), expected, atol=TOLERANCE[dtype], rtol=0)
            torch.testing.assert_close(
                mean.float(), reference.state[expected]["exp_avg"], atol=TOLERANCE[dtype] / 4, rtol=0
            )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_types_are_the_fp32_step_rounded_once(ops, dtype):
    for op in ops["fused_adam"]:
        half = [[torch.rand(1003).to(dtype)] for _ in range(4)]
        full = [[tensor.float()] for (tensor,) in half]
        for lists in (half, full):
            step_with("fused_adam", op, True, 2, lists)
        assert all(torch.equal(a, b.to(dtype)) for (a,), (b,) in zip(half, full, strict=True))


@pytest.mark.parametrize("name", ["cpu_adam", "fused_adam"])
@pytest.mark.parametrize(
    ("grad", "message"),
    [
        (torch.ones(4, 4, dtype=torch.float64), "dtype"),
        (torch.ones(4, 4, dtype=torch.float16), "dtype"),
        (torch.ones(4, 3), "shape"),
        (torch.ones(4, 4, device="meta"), "device"),
        (torch.ones(4, 4).t(), "strides"),
        (torch.ones(4, 8)[:, ::2], "strides"),
        (torch.ones(1).expand(4, 4), "strides"),
        (torch.ones(4, 4).to_sparse(), "dense"),
    ],
)
def test_a_wrong_tensor_raises_and_changes_nothing(ops, name, grad, message):
    param = torch.ones(4, 4)
    with pytest.raises(RuntimeError, match=message):
        step_with(name, ops[name][0], True, 1, [[grad], [param], [torch.zeros(4, 4)], [torch.zeros(4, 4)]])
    assert torch.equal(param, torch.ones(4, 4))


def test_an_unknown_optimizer(ops):
    with pytest.raises(RuntimeError, match="call create_adam"):
        ops["cpu_adam"][0].adam_update(99, 1, LR, *BETAS, EPS, DECAY, True, *(torch.ones(1) for _ in range(4)))
