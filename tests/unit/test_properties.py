"""What holds for any manifest, record, choice of variant or list of flags."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st
from support import read_evidence, write_evidence

from freeze_ops.pack import (
    Answer,
    BuiltFor,
    CudaArch,
    Failure,
    File,
    Input,
    Manifest,
    Op,
    Replay,
    Signature,
    Variant,
    dump_manifest,
    features_of,
    flags,
    parse_manifest,
)
from freeze_ops.record import Evidence, GeneratedFile, NeededFile, TracedLoad, merge
from freeze_ops.runtime.choose import choose
from freeze_ops.runtime.host import Host

LEVELS = ["x86-64-v2", "x86-64-v3", "x86-64-v4"]
ARCHS = ["7.5", "8.0", "8.6", "9.0", "12.0"]
BUILT_FOR = BuiltFor("linux", "x86_64", "cpython-311", (("torch", "2.13.0"),))


def few(items):
    return st.lists(items, max_size=3).map(tuple)


text = st.text(st.characters(exclude_characters="\0"), max_size=8)
name = st.sampled_from(["a", "b_1", "C"])
place = st.sampled_from(["a.cpp", "pkg/é b.h", "ops/x.so"])
file = st.builds(File, place, text)
signature = st.builds(
    Signature, sources=few(st.builds(Input, digest=text)), includes=few(st.builds(Input, place)), cflags=few(text)
)
failure = st.none() | st.builds(Failure, st.just("OSError"), text)
replay = st.builds(Replay, name, few(place), few(st.builds(Answer, few(text), st.integers(0, 3), text)), st.booleans())
variant = st.builds(
    Variant,
    file,
    accelerators=st.sampled_from([("cpu",), ("cuda",), ("cpu", "cuda")]),
    cpu=st.sampled_from(["", *LEVELS]),
    cuda_binary=few(st.sampled_from(ARCHS)),
    cuda_ptx=few(st.sampled_from(ARCHS)),
    libraries=few(file),
)
op = st.builds(Op, name, name, few(variant), st.booleans(), few(name), st.none() | signature, failure)
load = st.builds(
    TracedLoad,
    name,
    name,
    st.just(("{generated}/0/a.cpp",)),
    st.just(("",)),
    signature,
    generated=few(st.builds(GeneratedFile, place, few(text))),
    failure=failure,
)
record = st.builds(
    Evidence,
    ops=few(name),
    loads=few(load),
    files=few(st.builds(NeededFile, text, place, st.booleans())),
    replays=few(replay),
)


@given(st.builds(Manifest, st.just(BUILT_FOR), few(op), few(replay)))
def test_a_manifest_reads_back_as_it_was_written(manifest):
    assert parse_manifest(dump_manifest(manifest), "here") == manifest


@given(record, record)
def test_a_record_reads_back_and_merging_loses_no_load(tmp_path, first, second):
    merged = merge([first, second])
    write_evidence(tmp_path / "record", merged)
    assert read_evidence(tmp_path / "record") == merged
    assert merge([merged, merged]) == merged
    assert {each.identity for each in merged.loads} == {each.identity for each in first.loads + second.loads}
    assert merge([second, first]).ops == merged.ops


@given(
    st.lists(variant, min_size=1, max_size=5), st.sampled_from(LEVELS), st.sampled_from([None, *ARCHS]), st.randoms()
)
def test_the_chosen_variant_fits_and_does_not_depend_on_the_order(variants, level, gpu, random):
    variants = [replace(each, file=File(f"{number}.so", "")) for number, each in enumerate(variants)]
    host = Host("linux", "x86_64", "cpython-311", features_of(level))
    if gpu:
        host = host._replace(accelerator="cuda", gpu=CudaArch.parse(gpu))

    def fits(each):
        on_gpu = not gpu or not each.has_kernels or any(float(arch) <= float(gpu) for arch in each.cuda_ptx)
        on_gpu = on_gpu or any(int(float(gpu)) <= float(arch) <= float(gpu) for arch in each.cuda_binary)
        return on_gpu and each.cpu <= level and host.accelerator in each.accelerators

    choice = choose(Op("a", "project", tuple(variants)), BUILT_FOR, host)
    fitting = list(filter(fits, variants))
    assert {rejection.variant for rejection in choice.rejections} == set(variants) - set(fitting)
    assert choice.variant in (fitting or [None])
    assert gpu or not fitting or choice.variant.cpu == max(each.cpu for each in fitting)
    random.shuffle(variants)
    assert choose(Op("a", "project", tuple(variants)), BUILT_FOR, host).variant == choice.variant


OWN_FLAGS = ["-O3", "-DARCH=1", "-mavx2", "--fmad=false", "-lm", "-Wl,-z,now"]
own_flags = st.lists(st.sampled_from(OWN_FLAGS), max_size=6)


def mixed_in(own, groups, random):
    """`own` in its order, with each group of words put somewhere whole."""
    parts = [[flag] for flag in own]
    for group in groups:
        parts.insert(random.randint(0, len(parts)), group.split())
    return [word for part in parts for word in part]


@given(
    own_flags, few(st.sampled_from(["-arch sm_80", "-gencode=arch=compute_90", "-t 4", "-march=native"])), st.randoms()
)
def test_the_machines_flags_go_and_the_ops_own_stay_in_order(own, machines, random):
    assert flags.without_gpu_flags(mixed_in(own, machines, random)) == own


@given(own_flags, few(st.sampled_from(["-Wl,-rpath,/a", "-Wl,-rpath=/a", "-Wl,-R -Wl,/a"])), st.randoms())
def test_rpaths_come_out_in_any_spelling(own, rpaths, random):
    assert flags.split_rpaths(mixed_in(own, rpaths, random)) == (own, ["/a"] * len(rpaths))


@given(own_flags, few(st.sampled_from(["-I/a", "-I /a", "-isystem/a", "-isystem /a"])), st.randoms())
def test_include_folders_come_out_in_any_spelling(own, includes, random):
    assert flags.split_paths(mixed_in(own, includes, random), flags.INCLUDE_OPTIONS) == (own, ["/a"] * len(includes))
