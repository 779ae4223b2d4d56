"""The app that torch_compile.py measures. It does each task that it reads from standard input, and prints a time.

usage: compile_app.py cpu|cuda [TASK...]
"""

from __future__ import annotations

import functools
import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

DEVICE = sys.argv[1]
LAUNCHES = 50_000


class Training:
    """A small transformer."""

    def __init__(self, *, is_compiled: bool, width: int = 128) -> None:
        torch.manual_seed(0)
        layers = []
        for _ in range(2):
            layers.append(torch.nn.TransformerEncoderLayer(width, 4, 4 * width, 0.0, "gelu", batch_first=True))
        self.model = torch.nn.Sequential(torch.nn.Embedding(256, width), *layers, torch.nn.Linear(width, 256))
        self.model.to(DEVICE)
        self.tokens = torch.randint(256, (8, 65)).to(DEVICE)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.1)
        self.loss = torch.compile(self._loss) if is_compiled else self._loss

    def _loss(self, tokens: Any) -> Any:
        return torch.nn.functional.cross_entropy(self.model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())

    def step(self) -> float:
        self.optimizer.zero_grad()
        loss = self.loss(self.tokens)
        loss.backward()
        self.optimizer.step()
        return float(loss.item())


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - started


@functools.cache
def training(kind: str) -> Training:
    return Training(is_compiled=kind != "eager", width=96 if kind == "untraced" else 128)


def first_call(kind: str) -> dict[str, Any]:
    from torch._dynamo.utils import counters

    training("eager").step()  # so that starting the device is not counted
    subject = training(kind)
    losses = []
    seconds = timed(lambda: losses.append(subject.step()))
    for _ in range(3):
        losses.append(subject.step())
    caches = {name: count for name, count in counters["inductor"].items() if "cache" in name or "benchmark" in name}
    return {"seconds": seconds, "losses": [round(loss, 5) for loss in losses], "caches": caches}


def step(kind: str) -> dict[str, Any]:
    return {"seconds": statistics.median(timed(training(kind).step) for _ in range(7))}


def launches(_: str) -> dict[str, Any]:
    from compile_kernel import add_one

    values = torch.zeros(128, device=DEVICE)
    add_one[(1,)](values, values, 128, BLOCK=128)

    def launch_many() -> None:
        for _ in range(LAUNCHES // 10):
            add_one[(1,)](values, values, 128, BLOCK=128)

    return {"seconds": 10 * timed(launch_many)}


def mixed_devices(size: str) -> dict[str, Any]:
    """A graph for the GPU whose backward pass has work for the CPU."""
    weights = torch.ones(int(size), requires_grad=True)
    inputs = torch.arange(4.0 * int(size), device=DEVICE).view(4, -1)
    torch.compile(lambda w, x: (x * w.to(DEVICE)).sum(), dynamic=False)(weights, inputs).backward()
    return {"is_right": torch.equal(weights.grad, inputs.sum(0).cpu())}


if __name__ == "__main__":
    for line in sys.argv[2:] or sys.stdin:
        task, _, argument = line.strip().partition("=")
        print("RESULT", json.dumps(globals()[task](argument)), flush=True)
