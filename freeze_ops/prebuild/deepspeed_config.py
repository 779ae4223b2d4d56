"""The ops that a DeepSpeed config, or the name of one of its classes, calls for."""

from __future__ import annotations

import importlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..config import read_text
from ..errors import SettingsError

# What deepspeed.initialize loads to train with Adam. On the CPU it loads the last for every app.
ADAM_TRAINING = ("cpu_adam", "fused_adam", "deepspeed_shm_comm")

OPS_OF_CLASS = {
    "DeepSpeedCPUAdam": ("cpu_adam",),
    "ZenFlowCPUAdam": ("cpu_adam",),
    "DeepSpeedCPULion": ("cpu_lion",),
    "DeepSpeedCPUAdagrad": ("cpu_adagrad",),
    "ReflowCPUAdam": ("reflow_cpu_adam", "cpu_adam"),
    "ReflowCPULion": ("reflow_cpu_lion",),
    "FusedAdam": ("fused_adam",),
    "FusedLion": ("fused_lion",),
    "FusedLamb": ("fused_lamb",),
    "FP_Quantize": ("fp_quantizer",),
    "DeepSpeedTransformerLayer": ("transformer",),
    "DS4Sci_EvoformerAttention": ("evoformer_attn",),
    "RandomLayerTokenDrop": ("random_ltd",),
}
_OPS_OF_OPTIMIZER = {
    "adam": ("cpu_adam", "fused_adam"),
    "adamw": ("cpu_adam", "fused_adam"),
    "lion": ("cpu_lion", "fused_lion"),
    "adagrad": ("cpu_adagrad",),
    "lamb": ("fused_lamb",),
}


def ops_of_config(config: Mapping[Any, Any]) -> list[str]:
    """Takes a whole config or any part of one that starts at the top."""

    def section(table: Mapping[Any, Any], key: str) -> Mapping[Any, Any]:
        value = table.get(key)
        return value if isinstance(value, Mapping) else {}

    ops = list(_OPS_OF_OPTIMIZER.get(str(section(config, "optimizer").get("type")).lower(), ()))
    zero = section(config, "zero_optimization")
    if any(section(zero, key).get("device") == "nvme" for key in ("offload_optimizer", "offload_param")):
        ops.append("async_io")
    if any(value is True for key, value in zero.items() if str(key).startswith("zero_quantized_")):
        ops.append("quantizer")
    if config.get("replace_with_kernel_inject") is True:
        ops.append("transformer_inference")
    return ops


def ops_of_file(path: Path) -> list[str]:
    text = read_text(path)
    try:
        config = json.loads(text)
    except (ValueError, RecursionError) as error:
        try:
            config = importlib.import_module("hjson").loads(text)  # DeepSpeed's own reader; it takes comments
        except Exception:
            raise SettingsError(f"the DeepSpeed config {path} is not valid JSON: {error}.") from None
    if not isinstance(config, Mapping):
        raise SettingsError(f"the DeepSpeed config {path} is not a JSON object.")
    return ops_of_config(config)
