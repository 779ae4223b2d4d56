import pytest

from freeze_ops.pack import flags


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("-O3 -gencode arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90", "-O3"),
        ("-arch sm_80 -arch=native --threads=8 -t 4 --fmad false", "--fmad false"),
        ("-Xcompiler -march=native,-fPIC -Xcompiler=-march=native", "-Xcompiler -fPIC"),
        ("-DARCH=1 --ptxas-options=-v", "-DARCH=1 --ptxas-options=-v"),
    ],
)
def test_gpu_flags_belong_to_the_target(given, kept):
    assert flags.without_gpu_flags(given.split()) == kept.split()


@pytest.mark.parametrize(
    ("flag", "native"),
    [
        ("-march=native", True),
        ("-Xcompiler=-O3,-march=native", True),
        ("-Xcompiler=-mcpu=native", True),
        ("-mtune=native", False),
        ("-mavx2", False),
    ],
)
def test_asking_for_the_build_machine(flag, native):
    assert flags.asks_for_native([flag]) is native


def test_rpaths_in_every_spelling():
    given = ["-Wl,-rpath,/a:/b", "-lm", "-Wl,-rpath=/c,-z,now", "-Wl,-rpath", "-Wl,/d"]
    assert flags.split_rpaths(given) == (["-lm", "-Wl,-z,now"], ["/a", "/b", "/c", "/d"])
