"""Taking out of a cached graph what no run needs. Much of that quotes the app's source and this machine's paths."""

from __future__ import annotations

import dataclasses
from typing import Any

_TEXTS_FOR_LOGS = (
    "runnable_graph_str",
    "inductor_post_grad_graph_str",
    "inductor_provenance_stack_traces_str",
    "aot_joint_graph_str",
    "aot_forward_graph_str",
    "aot_backward_graph_str",
)
_NEEDED_TO_LAUNCH = (".cubin", ".json")


def without_debugging(entry: Any) -> Any:
    """Change and return an entry of Inductor's cache or of AOTAutograd's."""
    for name in _TEXTS_FOR_LOGS:
        if getattr(entry, name, None):
            setattr(entry, name, "")
    _drop_stack_traces(entry)
    _drop_intermediate_kernels(entry)
    return entry


def _drop_stack_traces(entry: Any) -> None:
    """They are for profilers and error messages, each of which does without."""
    if getattr(entry, "cache_linemap", None):
        entry.cache_linemap = None
    metadata: Any = getattr(entry, "runtime_metadata", None)
    if getattr(metadata, "tangent_source_stack_traces", None):
        metadata.tangent_source_stack_traces = None
    cuda_graph = getattr(entry, "cudagraph_info", None)
    if cuda_graph is not None:
        inputs = list(map(_input_without_stack_traces, cuda_graph.placeholders))
        one_for_each_output = [None] * len(cuda_graph.stack_traces)
        entry.cudagraph_info = dataclasses.replace(cuda_graph, placeholders=inputs, stack_traces=one_for_each_output)


def _input_without_stack_traces(placeholder: Any) -> Any:
    return dataclasses.replace(placeholder, stack_trace=None, mutating_use_stack_trace=None, users=[])


def _drop_intermediate_kernels(entry: Any) -> None:
    bundle = getattr(entry, "_triton_bundle", None)
    for kernel in bundle.kernel_artifacts if bundle else ():
        kernel.artifacts[:] = [file for file in kernel.artifacts if file.filename.endswith(_NEEDED_TO_LAUNCH)]
