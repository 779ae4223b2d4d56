import re

import pytest

from freeze_ops.pack import CPU_LEVELS, BuiltFor, CudaArch, File, Op, Variant
from freeze_ops.runtime.choose import choose
from freeze_ops.runtime.host import Host

BUILT = BuiltFor("linux", "x86_64", "cpython-311", (("torch", "2.13.0"), ("deepspeed", "0.20.3")))
LEVELS = ["x86-64-v2", "x86-64-v3", "x86-64-v4"]


def host(level="x86-64-v3", gpu=None, **changes):
    found = Host(
        "linux",
        "x86_64",
        "cpython-311",
        CPU_LEVELS[level].features,
        torch="2.13.0",
        library_title="DeepSpeed",
        library_version="0.20.3",
    )
    return found._replace(**({"gpu": CudaArch.parse(gpu), "accelerator": "cuda"} if gpu else {}), **changes)


def op(*variants):
    return Op("adam", "deepspeed", tuple(Variant(File(f"{n}.so", ""), **each) for n, each in enumerate(variants)))


@pytest.mark.parametrize("level", LEVELS)
def test_the_best_level_that_the_cpu_has(level):
    assert choose(op(*({"cpu": each} for each in LEVELS)), BUILT, host(level)).variant.cpu == level


@pytest.mark.parametrize(
    ("binary", "ptx", "gpu", "runs"),
    [
        ("8.0", "", "8.6", True),
        ("8.6", "", "8.0", False),
        ("8.0", "", "9.0", False),
        ("8.0", "8.0", "12.0", True),
        ("9.0", "9.0", "8.9", False),
        ("9.0a", "9.0a", "9.0", True),
        ("9.0a", "9.0a", "10.0", False),
        ("10.0a", "", "10.3", False),
        ("10.0f", "10.0f", "10.3", True),
        ("10.0f", "10.0f", "12.0", False),
    ],
)
def test_cudas_compatibility_rules(binary, ptx, gpu, runs):
    candidate = op({"cuda_binary": (binary,), "cuda_ptx": tuple(ptx.split())})
    assert (choose(candidate, BUILT, host(gpu=gpu)).variant is not None) is runs


@pytest.mark.parametrize(
    ("variant", "machine", "message"),
    [
        ({"cpu": "x86-64-v4"}, host(), 'lacks avx512bw.*author: Add "x86-64-v3" to cpu'),
        ({"cpu_features": ("avx2",)}, host("x86-64-v2"), "lacks avx2\n.*author: The op's own compiler flags"),
        ({}, host(torch="2.14.0"), "built for torch 2.13.0, and this is 2.14.0"),
        ({}, host(python="cpython-312"), "built for Python cpython-311"),
        ({}, host(library_version="0.19.0"), "built for DeepSpeed 0.20.3"),
        ({}, host(machine="aarch64"), "built for the platform linux x86_64"),
        ({}, host(accelerator="xpu"), "xpu accelerator is not supported"),
        ({"accelerators": ("cpu",)}, host(gpu="9.0"), 'Add "cuda" to accelerator'),
        (
            {"cuda_binary": ("8.0", "8.6")},
            host(gpu="7.5"),
            'cuda sm_80, sm_86: this GPU is sm_75\n.*author: Add "7.5" to cuda-arch',
        ),
        (
            {"cuda_ptx": ("8.0",), "cuda_version": 12080},
            host(gpu="9.0", driver=12040),
            "too old for CUDA 12.8's PTX",
        ),
    ],
)
def test_a_refusal_names_the_op_the_reason_and_the_fix(variant, machine, message):
    choice = choose(op(variant), BUILT, machine)
    assert choice.variant is None
    assert re.search(f"'adam'.*{message}", str(choice.as_error(op(variant))), re.S)


def test_machine_code_beats_ptx():
    candidates = op({"cuda_binary": ("7.5",), "cuda_ptx": ("7.5",), "cpu": LEVELS[1]}, {"cuda_binary": ("9.0",)})
    assert choose(candidates, BUILT, host(gpu="9.0")).variant.cuda_binary == ("9.0",)
