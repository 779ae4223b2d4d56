import pytest

from freeze_ops.bundling import Bundle
from freeze_ops.bundling.finished.requirements import cpus_in_words, gpus_in_words
from freeze_ops.bundling.finished.sizes import describe_sizes
from freeze_ops.pack import File, Op, Variant


def op(*variants):
    return Op("a", "project", tuple(Variant(File("a.so", ""), **each) for each in variants))


def test_the_most_demanding_op_sets_the_cpu():
    wide, narrow = op({"cpu": "x86-64-v2"}, {"cpu": "x86-64-v4"}), op({"cpu": "x86-64-v3"})
    assert cpus_in_words([wide, op({})]) == "any CPU since x86-64-v2"
    assert (
        cpus_in_words([wide, narrow, op({"cpu_features": ("aes", "avx2")})]) == "any CPU since x86-64-v3 that has aes"
    )


@pytest.mark.parametrize(
    ("binary", "ptx", "words"),
    [("8.0 9.0", "9.0", "8.0 and newer"), ("8.6", "", "8.6 to 8.x"), ("7.5 9.0a", "", "7.5 to 7.x, 9.0")],
)
def test_gpus(binary, ptx, words):
    kernels = op({"cuda_binary": tuple(binary.split()), "cuda_ptx": tuple(ptx.split())})
    assert gpus_in_words([kernels, op({})]) == f"NVIDIA {words}"


def test_sizes_are_by_package(tmp_path):
    sizes = {"app": 5, "_internal/torch/test/a": 30, "_internal/torch/b": 10, "_internal/numpy.libs/c": 20}
    described = describe_sizes(Bundle("onedir", tmp_path, None, "_internal/freeze_ops_pack/", {}, sizes))
    assert (described["total"], described["prunable"]) == (65, 30)
    assert list(described["packages"].items())[:2] == [("torch", 40), ("numpy", 20)]
