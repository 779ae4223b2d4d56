"""Training. Nothing here knows that it may be frozen."""

import os
import socket
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments, set_seed

_DEEPSPEED_CONFIG = Path(__file__).parent / "configs" / "offload.json"
_ROW_LENGTH = 32


def train(data: Path, out: Path, steps: int) -> list[float]:
    """Train an adapter, save it in `out`, and return the loss of each step."""
    _act_as_the_only_rank()
    arguments = TrainingArguments(
        str(out),
        max_steps=steps,
        per_device_train_batch_size=4,
        learning_rate=1e-2,
        logging_steps=1,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        deepspeed=str(_DEEPSPEED_CONFIG),
    )
    trainer = Trainer(_new_model(), arguments, train_dataset=_rows_of(data))
    trainer.train()
    trainer.save_model()
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def _act_as_the_only_rank() -> None:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1", MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")


def _new_model() -> Any:
    """Return a randomly initialised model whose tokens are bytes. A real tool would load a pretrained one."""
    set_seed(0)
    config = GPT2Config(
        vocab_size=256, n_positions=_ROW_LENGTH, n_embd=32, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0
    )
    lora = LoraConfig(task_type="CAUSAL_LM", r=4, target_modules=["c_attn"], fan_in_fan_out=True)
    return get_peft_model(GPT2LMHeadModel(config), lora)


def _rows_of(data: Path) -> list[dict[str, Any]]:
    rows = []
    for line in data.read_bytes().splitlines():
        tokens = torch.tensor(list(line[:_ROW_LENGTH].ljust(_ROW_LENGTH)))
        rows.append({"input_ids": tokens, "labels": tokens})
    return rows
