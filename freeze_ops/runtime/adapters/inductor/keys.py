"""The keys of cached graphs.

torch's own key covers the graph, its inputs and the settings. We take out of it what differs only between machines that
can run the same code. And since a shipped cache outlives edits to the app, we add what else a graph depends on.
"""

from __future__ import annotations

import functools
import hashlib
import inspect
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

from ... import imports
from .graphs import nodes_in, uses_gpu
from .names import archive_folder

_CODE_CACHE = "torch._inductor.codecache"
# The operators that torch itself defines, and whose gradients and shapes its version therefore settles.
_TORCHS_NAMESPACES = frozenset(
    {"aten", "prim", "prims", "inductor", "mkldnn", "mkl", "onednn", "quantized", "rngprims", "_c10d_functional"}
)
# What Python code reads as it is traced or lowered, and some release's key lacks. Each is a path from `torch`.
_GLOBAL_STATE = (
    *("get_default_dtype", "get_default_device", "is_inference_mode_enabled", "get_float32_matmul_precision"),
    *("backends.mkldnn.enabled", "backends.mkldnn.deterministic", "backends.mkldnn.matmul.fp32_precision"),
    *("backends.cudnn.enabled", "backends.cudnn.deterministic", "backends.cudnn.allow_tf32"),
    *("backends.cuda.flash_sdp_enabled", "backends.cuda.mem_efficient_sdp_enabled", "backends.cuda.math_sdp_enabled"),
    *("backends.cuda.cudnn_sdp_enabled", "backends.cuda.fp16_bf16_reduction_math_sdp_allowed"),
    *("backends.mha.get_fastpath_enabled", "backends.opt_einsum.enabled", "backends.opt_einsum.strategy"),
)
# The tables through which an app or a library can change how one of torch's own operators is compiled.
_TABLES = {"torch._inductor.lowering": "lowerings", "torch._inductor.decomposition": "decompositions"}


def start() -> None:
    imports.after(_CODE_CACHE, _pin_torch_key)
    imports.after(_CODE_CACHE, _describe_machine_loosely)
    imports.after(_CODE_CACHE, _name_memory_formats_plainly)
    imports.after(_CODE_CACHE, _add_what_torch_leaves_out)
    imports.after("torch._functorch._aot_autograd.autograd_cache", _never_cache_the_apps_python)


# Taking out.


def _pin_torch_key(module: Any) -> None:
    """It is a digest of all torch's source, of which a bundle has only a part. Its version and commit will do."""
    key = hashlib.sha256(archive_folder().encode()).digest()

    def torch_key() -> bytes:
        return key

    def do_nothing(*args: Any) -> None:
        pass

    vars(torch_key).update(dict.fromkeys(("set", "clear", "prefetch"), do_nothing))
    module.torch_key = torch_key


def _name_memory_formats_plainly(module: Any) -> None:
    """A key is a pickle, which names one by the first module that has imported torch. In a bundle that is another."""
    original = module.FxGraphCachePickler.__init__

    def reduce(memory_format: object) -> Any:
        return str, (str(memory_format),)

    @functools.wraps(original)
    def init(pickler: Any, *args: Any, **kwargs: Any) -> None:
        original(pickler, *args, **kwargs)
        pickler.dispatch_table[imports.by_name("torch").memory_format] = reduce

    module.FxGraphCachePickler.__init__ = init


def _describe_machine_loosely(module: Any) -> None:
    original = module.FxGraphHashDetails.__init__

    @functools.wraps(original)
    def init(details: Any, graph: Any, *args: Any, **kwargs: Any) -> None:
        original(details, graph, *args, **kwargs)
        vars(details).pop("cpp_runtime_thread_count", None)
        details.inductor_config.pop("cpp.cxx", None)
        if graph is not None:
            details.system_info = _gpu_description(module.config, details.system_info) if uses_gpu(graph) else {}

    module.FxGraphHashDetails.__init__ = init


def _gpu_description(config: Any, system: dict[str, Any]) -> dict[str, Any]:
    """Return the GPU's architecture where torch has its name."""
    cuda = imports.by_name("torch").cuda
    gpu = cuda.get_device_properties(cuda.current_device())
    description = {"version": system.get("version"), "architecture": (gpu.major, gpu.minor)}
    # Only such kernels can depend on the GPU's size for more than their speed.
    if config.triton.cooperative_reductions or config.triton.force_cooperative_reductions:
        description["processors"] = gpu.multi_processor_count
    return description


# Adding.


def _add_what_torch_leaves_out(module: Any) -> None:
    original = module.FxGraphHashDetails.__init__

    @functools.wraps(original)
    def init(details: Any, graph: Any, *args: Any, **kwargs: Any) -> None:
        original(details, graph, *args, **kwargs)
        facts = [*_global_state(module.config), *_foreign_table_entries()]
        if graph is not None:
            facts += map(_describe_call, filter(_is_foreign_call, nodes_in(graph)))
        details.freeze_ops = "\n".join(facts)

    module.FxGraphHashDetails.__init__ = init


def _global_state(config: Any) -> Iterator[str]:
    torch = imports.by_name("torch")
    for path in _GLOBAL_STATE:
        try:
            value = functools.reduce(getattr, path.split("."), torch)
            yield f"{path} {value() if callable(value) else value}"
        except (AttributeError, RuntimeError):  # this release lacks it, or the app has set its newer form
            continue
    for device in ("cpu", "cuda"):
        if torch.is_autocast_enabled(device):
            yield f"autocast {device} {torch.get_autocast_dtype(device)}"
    if config.freezing and torch.backends.mkldnn.is_available():  # which then chooses operators by the CPU
        yield f"{torch.ops.mkldnn._is_mkldnn_bf16_supported()} {torch.ops.mkldnn._is_mkldnn_fp16_supported()}"


def _foreign_table_entries() -> list[str]:
    entries = []
    for module, table in _TABLES.items():
        for operator, function in list(getattr(sys.modules.get(module), table, {}).items()):
            function = inspect.unwrap(function)
            is_torchs = str(getattr(function, "__module__", "torch")).partition(".")[0] == "torch"
            if not is_torchs and hasattr(function, "__code__"):
                entries.append(f"{operator} {_describe_code(function.__code__)}")
    return sorted(entries)


def _describe_code(code: CodeType) -> str:
    constants = []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            constant = _describe_code(constant)
        constants.append(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)
    return repr((code.co_code, code.co_names, constants))


def _is_foreign_call(node: Any) -> bool:
    """Return whether a node calls an operator that the app or one of its libraries defines."""
    name = getattr(getattr(node.target, "overloadpacket", node.target), "_qualified_op_name", "")
    return node.op == "call_function" and bool(name) and name.partition("::")[0] not in _TORCHS_NAMESPACES


def _describe_call(node: Any) -> str:
    """Return what such an operator's definition has told the compiler."""
    results = node.meta.get("val", node.meta.get("example_value"))
    layouts = []
    for result in results if isinstance(results, list | tuple) else [results]:
        if hasattr(result, "stride"):
            layouts.append((result.dtype, result.device.type, result.shape, result.stride()))
    tags = sorted(map(str, getattr(node.target, "tags", ())))
    return f"{getattr(node.target, '_schema', node.target)} {tags} {layouts}"


def _never_cache_the_apps_python(module: Any) -> None:
    """AOTAutograd's cache skips running an operator's gradient and a tensor subclass's code, and keys on their names.

    Such a graph is traced each time. What comes of that is still found in Inductor's cache.
    """
    original = module.check_cacheable
    torch = imports.by_name("torch")

    @functools.wraps(original)
    def check_cacheable(graph: Any, *args: Any, **kwargs: Any) -> Any:
        for node in nodes_in(graph):
            kind = type(node.meta.get("example_value"))
            is_foreign_tensor = issubclass(kind, torch.Tensor) and not kind.__module__.startswith("torch.")
            if is_foreign_tensor or _is_foreign_call(node):
                raise module.BypassAOTAutogradCache(f"freeze-ops cannot tell whether {node.target} has changed")
        return original(graph, *args, **kwargs)

    module.check_cacheable = check_cacheable
