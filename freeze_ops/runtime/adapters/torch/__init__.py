"""torch.utils.cpp_extension, from torch 2.6.

interception.py turns each use of torch's loader into a Call. This file answers the Call from the pack,
and toolchain_checks.py keeps packages from giving up before they make it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ....errors import OpUnavailableError
from ... import current, imports
from ...calls import Call
from ...choose import ASK_THE_AUTHOR
from ...matching import Matcher
from ...session import log
from ...verify import report
from ..base import Adapter, Tracer
from .interception import intercept_loads
from .toolchain_checks import claim_cuda_toolkit, claim_ninja_and_compiler, note_who_finds_toolkit

_LOADER = "torch.utils.cpp_extension"


class TorchAdapter(Adapter):
    private_names = (
        "torch.utils.cpp_extension:_jit_compile(name, sources, extra_cflags, extra_cuda_cflags, extra_ldflags)",
        "torch.utils.cpp_extension:_jit_compile(extra_include_paths, build_directory, verbose, with_cuda)",
        "torch.utils.cpp_extension:_jit_compile(is_python_module, is_standalone)",
        "torch.utils.cpp_extension:_maybe_write(filename, new_content)",
        "torch.utils.cpp_extension:_get_build_directory(name, verbose)",
        "torch.utils.cpp_extension:_import_module_from_library(module_name, path, is_python_module)",
        "torch.utils.cpp_extension:_is_cuda_file",
        "torch.utils.cpp_extension:_find_cuda_home",
        "torch.utils.cpp_extension:_check_and_build_extension_h_precompiler_headers",
        "torch.utils.cpp_extension:is_ninja_available",
        "torch.utils.cpp_extension:verify_ninja_availability",
        "torch.utils.cpp_extension:check_compiler_ok_for_platform(compiler)",
        "torch.utils.cpp_extension:CUDA_HOME",
        "torch.utils.cpp_extension:LIB_EXT",
    )

    def answer_from_pack(self) -> None:
        imports.after(_LOADER, _patch_loader)

    def trace(self, tracer: Tracer) -> None:
        imports.after(_LOADER, functools.partial(intercept_loads, answer=tracer.load_call))
        imports.after(_LOADER, functools.partial(note_who_finds_toolkit, tracer))


def _patch_loader(module: Any) -> None:
    intercept_loads(module, _from_pack)
    claim_ninja_and_compiler(module)
    claim_cuda_toolkit(module)


def _from_pack(call: Call, jit: Callable[[], Any]) -> Any:
    return current().answer(call.name, functools.partial(_load_matching_op, call), jit)


def _load_matching_op(call: Call) -> Any:
    session = current()
    candidates = session.traced(call.name)
    advice = "Run `freeze-ops trace` on the app so that it makes this call, and build it again."
    if not candidates.ops:
        raise OpUnavailableError(f"'{call.name}' is not in this app.\n{ASK_THE_AUTHOR}", advice=advice)
    matcher = Matcher(call)
    op = matcher.find(candidates)
    if op is None:
        differences = "".join(f"\n  {line}" for line in matcher.explain(candidates.ops))
        summary = f"'{call.name}' was built from other sources or flags than this call's.{differences}"
        raise OpUnavailableError(f"{summary}\n{ASK_THE_AUTHOR}", advice=advice)
    if op.failure is not None:
        _log_failure_once(op.name)
        raise op.failure.as_exception()
    return session.load(op)


@functools.cache
def _log_failure_once(name: str) -> None:
    log.warning("freeze-ops: '%s' failed to build while the app was traced, so it fails here too.", name)
    report.send("failed-as-traced", name, "")


ADAPTER = TorchAdapter()
