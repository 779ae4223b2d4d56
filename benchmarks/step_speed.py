"""One optimizer step: ops from a pack, beside DeepSpeed's own JIT build and torch's fused AdamW.

usage: step_speed.py [cpu|cuda]
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import torch
from deepspeed.ops import op_builder
from measure import medians, report

import freeze_ops

LR, BETAS, EPS, DECAY = 1e-3, (0.9, 0.999), 1e-8, 0.01
SIZES = {
    "cpu": {"1 x 32M": [32 << 20], "64 x 256K": [256 << 10] * 64},
    "cuda": {"8 x 32M": [32 << 20] * 8, "256 x 256K": [256 << 10] * 256},
}


def stepper(op: Any, lists: list[list[torch.Tensor]]) -> Callable[[], None]:
    flag = torch.zeros(1, dtype=torch.int32, device=lists[0][0].device)

    def on_gpu() -> None:
        op.multi_tensor_adam(65536, flag, lists, LR, *BETAS, EPS, 10, 1, 1, DECAY)
        torch.cuda.synchronize()

    def on_cpu() -> None:
        for grad, param, mean, square in zip(*lists, strict=True):
            op.adam_update(0, 10, LR, *BETAS, EPS, DECAY, True, param, grad, mean, square)

    if flag.is_cuda:
        return on_gpu
    op.create_adam(0, LR, *BETAS, EPS, DECAY, True, False)
    return on_cpu


def compare(ops: dict[str, Any], sizes: list[int], device: str, dtype: torch.dtype) -> dict[str, float]:
    params = [torch.randn(size, device=device, dtype=dtype) for size in sizes]
    for param in params:
        param.grad = torch.randn_like(param)
    optimizer = torch.optim.AdamW(params, LR, BETAS, EPS, DECAY, fused=True)

    def with_torch() -> None:
        optimizer.step()
        if device == "cuda":
            torch.cuda.synchronize()

    with_torch()
    # All four work on the same memory, since where a tensor lies can matter more than the kernel.
    moments = [[optimizer.state[param][key] for param in params] for key in ("exp_avg", "exp_avg_sq")]
    lists = [[param.grad for param in params], params, *moments]
    return medians({**{name: stepper(op, lists) for name, op in ops.items()}, "torch": with_torch}, rounds=100)


def main(device: str) -> None:
    name, builder = ("fused_adam", "FusedAdamBuilder") if device == "cuda" else ("cpu_adam", "CPUAdamBuilder")
    ops = {"jit": getattr(op_builder, builder)().load()}
    ops |= {"prebuilt": freeze_ops.load(f"deepspeed:{name}"), "builtin": freeze_ops.load(f"builtin:{name}")}
    where = torch.cuda.get_device_name() if device == "cuda" else f"{torch.get_num_threads()} threads"
    print(f"{name}, torch {torch.__version__}, {where}; {[op.variant for op in freeze_ops.loaded()]}")
    for label, sizes in SIZES[device].items():
        for dtype in (torch.float32, torch.bfloat16):
            took = compare(ops, sizes, device, dtype)
            print(f"\n{label}, {dtype}: " + ", ".join(f"{key} {value * 1e3:.2f} ms" for key, value in took.items()))
            report(
                "speed of the prebuilt op against the JIT's",
                f"{took['jit'] / took['prebuilt']:.2f}x",
                ">= 0.97x",
            )
            report("speed of the built-in op against the JIT's", f"{took['jit'] / took['builtin']:.2f}x", ">= 1x")
            report("speed of the built-in op against torch's", f"{took['torch'] / took['builtin']:.2f}x", ">= 1x")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "cpu")
