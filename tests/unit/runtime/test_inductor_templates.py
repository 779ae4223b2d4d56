"""Mending the C++ of Inductor's templates. tests/integration/test_differential.py runs it."""

import pytest

from freeze_ops.runtime.adapters.inductor.cpp_kernels import KernelMissing
from freeze_ops.runtime.adapters.inductor.templates import mended


def test_buffers_are_made_for_the_threads_that_torch_has():
    assert mended("int64_t num_thread = 16;\nat::get_thread_num()", 16).startswith("int64_t num_thread = at::get_num_")


def test_work_that_is_shared_out_by_thread_number_gets_all_its_threads():
    by_number = "#pragma omp parallel\n{ const int tid = omp_get_thread_num(); }"
    by_loop = "#pragma omp parallel\n{\n#pragma omp for\nfor (tid = 0; tid < 16; tid++) {} }"
    assert "parallel num_threads(16)\n" in mended(by_number, 16) and mended(by_loop, 16) == by_loop


def test_an_unknown_use_of_thread_numbers_is_not_compiled():
    with pytest.raises(KernelMissing):
        mended("buffers[at::get_thread_num()]", 16)
