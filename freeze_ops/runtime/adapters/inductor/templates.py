"""Making the C++ of Inductor's templates right for any number of threads.

machine.py has Inductor plan for one number and run on whichever torch has. Its loops follow that. Some of its
templates, for matrix products and attention, take the planned number for a fact.
"""

from __future__ import annotations

import functools
import re
from typing import Any

from ... import imports
from .cpp_kernels import KernelMissing

# Flex attention has a buffer for each of this many threads, and then lets torch choose how many there are.
_BUFFERS_BY_THREAD = re.compile(r"\b(int64_t num_thread = )\d+;")
_ANY_NUMBER_OF_THREADS = re.compile(r"(#pragma omp parallel)(?= *$)", re.MULTILINE)


def start() -> None:
    imports.after("torch._inductor.codegen.cpp_template_kernel", _mend_each_rendering)


def mended(code: str, threads: int) -> str:
    """Return a template's code, made for this many threads, so that it is right however many torch has."""
    code, count = _BUFFERS_BY_THREAD.subn(r"\1at::get_num_threads();", code)
    if "at::get_thread_num()" in code and not count:
        raise KernelMissing("a template numbers torch's threads in a way that freeze-ops does not know")
    # The matrix product of torch 2.12 gives each thread the share that has its number, so all of them must run.
    if "omp_get_thread_num()" in code:
        code = _ANY_NUMBER_OF_THREADS.sub(rf"\1 num_threads({threads})", code)
    return code


def _mend_each_rendering(module: Any) -> None:
    original = module.CppTemplateKernel.render

    @functools.wraps(original)
    def render(kernel: Any, *args: Any, **kwargs: Any) -> str:
        return mended(original(kernel, *args, **kwargs), kernel.num_threads)

    module.CppTemplateKernel.render = render
