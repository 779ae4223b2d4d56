"""torch.compile's default back end.

Its C++ kernels are ops, and its caches are in the pack's archive. What the pack lacks runs eagerly.

    machine.py        generating the same code on any machine of a CPU level
    templates.py      mending the templates that count on one number of threads
    cpp_kernels.py    recording kernels, and answering from the pack
    other_levels.py   generating, in a trace, the kernels of the CPU levels that are not this one
    caches.py         the caches of compiled graphs and of autotuning
    keys.py           what an entry of those is found by
    debugging.py      keeping the app's source out of a cached graph
    fallback.py       running a graph eagerly
    dynamic_sizes.py  finding the traced graph for a size that was not traced
"""

from __future__ import annotations

import functools
import getpass
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from ... import current, imports, is_frozen
from ...systems import SYSTEM
from ..base import Adapter, Tracer
from . import caches, cpp_kernels, dynamic_sizes, fallback, machine, other_levels, templates
from .names import archive_folder, is_supported

_WORKER = "torch._inductor.compile_worker.__main__"
_WORKERS_PICKLER = "--pickler=torch._inductor.compile_worker.subproc_pool.SubprocPickler"


class InductorAdapter(Adapter):
    title = "torch.compile"
    private_names = (
        "torch._inductor.codecache:CppCodeCache.load_async(main_code, device_type, extra_flags, optimized_code)",
        "torch._inductor.codecache:CppPythonBindingsCodeCache.entry_function",
        "torch._inductor.codecache:CppPythonBindingsCodeCache.cpp_compile_command_flags",
        "torch._inductor.codecache:FxGraphCache._write_to_local_cache(key, content)",
        "torch._inductor.codecache:FxGraphCachePickler",
        "torch._inductor.codecache:FxGraphHashDetails(gm)",
        "torch._inductor.codecache:GuardedCache.iterate_over_candidates(local, remote_cache, key)",
        "torch._inductor.codecache:torch_key",
        "torch._inductor.codecache:write_atomic(content, make_dirs)",
        "torch._inductor.compile_fx:compile_fx(model_)",
        "torch._inductor.compile_fx:_compile_fx_inner(gm)",
        "torch._inductor.compile_fx:make_boxed_func",
        "torch._inductor.compile_fx:view_to_reshape",
        "torch._inductor.codegen.cpp:CppKernel.decide_parallel_depth(self, max_parallel_depth, threads)",
        "torch._inductor.codegen.cpp_template_kernel:CppTemplateKernel.render",
        "torch._inductor.cpp_builder:CppTorchDeviceOptions(vec_isa, device_type, extra_flags)",
        "torch._inductor.cpp_builder:get_cpp_compiler",
        "torch._inductor.cpp_builder:is_gcc",
        "torch._inductor.cpu_vec_isa:get_isa_from_cpu_capability(capability, vec_isa_list, invalid_vec_isa)",
        "torch._inductor.cpu_vec_isa:valid_vec_isa_list",
        "torch._inductor.cpu_vec_isa:VecAVX2",
        "torch._inductor.cpu_vec_isa:VecAVX512",
        "torch._inductor.cpu_vec_isa:VecNEON",
        "torch._inductor.output_code:CompiledFxGraph.post_compile",
        "torch._inductor.runtime.autotune_cache:AutotuneCache.create(inductor_meta, filename)",
        "torch._inductor.runtime.autotune_cache:AutotuneCache.save",
        "torch._functorch._aot_autograd.autograd_cache:AOTAutogradCache._write_to_local_cache(key, content)",
        "torch._functorch._aot_autograd.autograd_cache:BypassAOTAutogradCache",
        "torch._functorch._aot_autograd.autograd_cache:check_cacheable(gm)",
        "torch._dynamo.convert_frame:_compile(code, globals)",
        "torch._dynamo.pgo:CodeId.make",
        "torch._dynamo.pgo:get_code_state",
        "torch:_C._dynamo.guards._torchinductor_pyobject_tensor_data_ptr",
    )

    def answer_from_pack(self) -> None:
        _prepare_environment()
        session = current()
        # A bundle has none of torch's headers, so there a compiler on the user's machine is no help.
        can_compile = not is_frozen() and SYSTEM.has_compiler() and session.manifest.eager_fallback
        is_traced = is_supported() and any(name.startswith(archive_folder()) for name in session.archive.names)
        if can_compile and not is_traced:
            return
        machine.pin(cpp_kernels.vector_sets_in(session.manifest), with_threads=is_traced)
        cpp_kernels.answer_from_pack(can_compile=can_compile)
        if is_traced:
            templates.start()
            caches.serve(session.archive)
        if not can_compile:
            fallback.start(may_have_kernels=is_traced)
            dynamic_sizes.retry_misses(session.archive)

    def trace(self, tracer: Tracer) -> None:
        imports.after("torch._inductor.compile_fx", functools.partial(_note_each_compile, tracer))
        if not is_supported():
            return
        vector_sets = list(map(machine.vector_set_of_level, tracer.cpu_levels))
        machine.pin(vector_sets, with_threads=True)
        templates.start()
        cpp_kernels.record(tracer)
        caches.record(tracer)
        dynamic_sizes.record(tracer)
        if tracer.is_recording:
            other_levels.generate_too(vector_sets, tracer)

    def prepare_to_load(self) -> None:
        # A kernel reads this as it starts, to link itself to torch.
        address = imports.by_name("torch")._C._dynamo.guards._torchinductor_pyobject_tensor_data_ptr
        os.environ["_TORCHINDUCTOR_PYOBJECT_TENSOR_DATA_PTR"] = str(address)

    def worker_for(self, script: str, arguments: Sequence[str]) -> Callable[[], None] | None:
        is_its_script = script.endswith(os.path.join(*_WORKER.split(".")) + ".py")
        if is_its_script and _WORKERS_PICKLER in arguments and len(arguments) == len(set(map(_option_of, arguments))):
            return functools.partial(_work, arguments)
        return None


def _prepare_environment() -> None:
    if is_frozen() and not (is_supported() and getattr(sys, "frozen", False)):
        # Compile workers are started as `sys.executable script.py`, which under Nuitka is not the app.
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    # It names its folders after the user, some at import, and a container's user may have no name.
    try:
        getpass.getuser()
    except (KeyError, OSError, ImportError):
        os.environ["LOGNAME"] = SYSTEM.user_tag()


def _note_each_compile(tracer: Tracer, module: Any) -> None:
    original = module.compile_fx

    @functools.wraps(original)
    def compile_fx(*args: Any, **kwargs: Any) -> Any:
        compiled = original(*args, **kwargs)
        tracer.note(uses_torch_compile=True)
        return compiled

    module.compile_fx = compile_fx


def _option_of(argument: str) -> str:
    """Return enough of an option to tell if it is given twice, even abbreviated."""
    return argument[: len("--pi")]


def _work(arguments: Sequence[str]) -> None:
    sys.argv[1:] = arguments
    imports.by_name(_WORKER).main()


ADAPTER = InductorAdapter()
