"""The ops that a DeepSpeed config calls for."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...config import read_text
from ...errors import SettingsError

# What deepspeed.initialize loads to train with Adam. On the CPU it loads the last for every app.
ADAM_TRAINING = ("cpu_adam", "fused_adam", "deepspeed_shm_comm")

_OPS_OF_OPTIMIZER = {
    "adam": ("cpu_adam", "fused_adam"),
    "adamw": ("cpu_adam", "fused_adam"),
    "lion": ("cpu_lion", "fused_lion"),
    "adagrad": ("cpu_adagrad",),
    "lamb": ("fused_lamb",),
}
_OPS_OF_REFLOW = {"adam": ("reflow_cpu_adam",), "adamw": ("reflow_cpu_adam",), "lion": ("reflow_cpu_lion",)}


def ops_of_config(config: Mapping[Any, Any]) -> list[str]:
    """Return the ops for a whole config, or for any part of one that starts at the top."""
    optimizer = str(_section(config, "optimizer").get("type")).lower()
    ops = list(_OPS_OF_OPTIMIZER.get(optimizer, ()))
    zero = _section(config, "zero_optimization")
    for key, value in zero.items():
        if key in ("offload_optimizer", "offload_param") and _section(zero, key).get("device") == "nvme":
            ops.append("async_io")
        if str(key).startswith("zero_quantized_") and value is True:
            ops.append("quantizer")
    if zero.get("reflow") not in (None, False):
        ops += _OPS_OF_REFLOW.get(optimizer, ("reflow_cpu_adam", "reflow_cpu_lion"))
    if config.get("replace_with_kernel_inject") is True or config.get("kernel_inject") is True:
        ops.append("transformer_inference")
    if _section(config, "aio").get("use_gds") is True:
        ops.append("gds")
    if _section(config, "compile").get("deepcompile") is True:
        ops.append("dc")
    return ops


def ops_of_file(path: Path) -> list[str]:
    """Return the ops for a config file."""
    try:
        return ops_of_text(read_text(path))
    except ValueError as error:
        raise SettingsError(f"the DeepSpeed config {path} is not a valid JSON object: {error}.") from None


def ops_of_text(text: str) -> list[str]:
    """Return the ops for a config's text, read as DeepSpeed reads it, comments and all. Raise ValueError if not one."""
    import hjson

    try:
        config = hjson.loads(text)
    except Exception as error:  # for some malformed text it lets an IndexError or the like out
        raise ValueError(error) from None
    if not isinstance(config, Mapping):
        raise ValueError(f"it is a {type(config).__name__}")
    return ops_of_config(config)


def _section(table: Mapping[Any, Any], key: str) -> Mapping[Any, Any]:
    value = table.get(key)
    if isinstance(value, Mapping):
        return value
    return {}
