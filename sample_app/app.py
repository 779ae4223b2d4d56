"""Trains a small model with cpu_adam and with fused_adam, and says which binaries it loaded.

Either DeepSpeed's ops or the built-in ones can stand behind those names.
"""

from __future__ import annotations

from collections.abc import Callable

import torch

import freeze_ops

LR, BETAS, EPS, DECAY = 1e-2, (0.9, 0.999), 1e-8, 0.01

# Given the step's number, and the gradients, the parameters and their two moments.
Update = Callable[[int, list[list[torch.Tensor]]], None]


def train(update: Update, device: str = "cpu") -> float:
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.GELU(), torch.nn.Linear(64, 1)).to(device)
    inputs = torch.randn(64, 32).to(device)
    parameters = [parameter.data for parameter in model.parameters()]
    moments = [[torch.zeros_like(parameter) for parameter in parameters] for _ in range(2)]
    for step in range(1, 21):
        loss = (model(inputs) - inputs.sum(1, keepdim=True)).pow(2).mean()
        update(step, [list(torch.autograd.grad(loss, list(model.parameters()))), parameters, *moments])
    return float(loss.item())


def with_cpu_adam() -> float:
    op = freeze_ops.load("cpu_adam")
    op.create_adam(0, LR, *BETAS, EPS, DECAY, True, False)

    def update(step: int, tensors: list[list[torch.Tensor]]) -> None:
        for gradient, parameter, mean, square in zip(*tensors, strict=True):
            op.adam_update(0, step, LR, *BETAS, EPS, DECAY, True, parameter, gradient, mean, square)

    loss = train(update)
    op.destroy_adam(0)
    return loss


def with_fused_adam() -> float:
    op = freeze_ops.load("fused_adam")
    device = "cuda" if "cuda" in freeze_ops.loaded()[-1].variant and torch.cuda.is_available() else "cpu"
    flag = torch.zeros(1, dtype=torch.int32, device=device)
    return train(
        lambda step, tensors: op.multi_tensor_adam(65536, flag, tensors, LR, *BETAS, EPS, step, 1, 1, DECAY),
        device,
    )


if __name__ == "__main__":
    print(f"cpu_adam: loss {with_cpu_adam():.4f}")
    print(f"fused_adam: loss {with_fused_adam():.4f}")
    for loaded in freeze_ops.loaded():
        print(f"loaded {loaded.provider}:{loaded.name} ({loaded.variant}) from {loaded.file}")
