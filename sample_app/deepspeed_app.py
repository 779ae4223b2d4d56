"""An ordinary DeepSpeed app: ZeRO-2 with the optimizer offloaded to the CPU. It knows nothing of freeze-ops."""

from __future__ import annotations

import os
import tempfile

import deepspeed
import torch

CONFIG = {
    "train_micro_batch_size_per_gpu": 16,
    "optimizer": {"type": "AdamW", "params": {"lr": 1e-2}},
    "zero_optimization": {"stage": 2, "reduce_bucket_size": 10_000, "offload_optimizer": {"device": "cpu"}},
}


def main() -> None:
    one_process = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1"}
    for name, value in {**one_process, "MASTER_PORT": "29500"}.items():
        os.environ.setdefault(name, value)
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.GELU(), torch.nn.Linear(64, 1))
    engine = deepspeed.initialize(model=model, model_parameters=model.parameters(), config=CONFIG)[0]
    inputs = torch.randn(16, 32).to(engine.device)
    for _ in range(20):
        loss = (engine(inputs) - inputs.sum(1, keepdim=True)).pow(2).mean()
        engine.backward(loss)
        engine.step()
    with tempfile.TemporaryDirectory() as checkpoint:
        engine.save_checkpoint(checkpoint)
    print(f"loss {loss.item():.6f}")
    print(f"cpu_adam from {engine.optimizer.optimizer.ds_opt_adam.__file__}")


if __name__ == "__main__":
    main()
