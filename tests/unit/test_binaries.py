"""The readers of ELF, PE, Mach-O and fat binaries, which are given other people's files."""

import io
import struct
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import finished, linux_only

from freeze_ops import BuildError
from freeze_ops.binaries import check_glibc, read_elf, read_gpu_archs, read_symbols
from freeze_ops.runtime.truncation import is_whole

PE = b"MZ".ljust(0x3C, b"\0") + struct.pack("<I4s2xH12xH2x16xII16x", 0x40, b"PE", 1, 0, 100, 400)
MACH_O = b"\xcf\xfa\xed\xfe" + struct.pack("<12xI12xII32xQQ16x", 1, 0x19, 72, 100, 400)
UNIVERSAL = b"\xca\xfe\xba\xbe" + struct.pack(">I8xII4x", 1, 100, 400)
FOREIGN = [PE.ljust(500), MACH_O.ljust(500), UNIVERSAL.ljust(500)]

# Bytes to overwrite, each at a fraction of the way through, and the fraction to keep.
damage = st.tuples(
    st.lists(st.tuples(st.floats(0, 0.999), st.binary(min_size=1, max_size=8)), max_size=12), st.floats(0.5, 2)
)


def mangled(content, damage):
    overwrites, kept = damage
    content = bytearray(content)
    for fraction, junk in overwrites:
        start = int(fraction * len(content))
        content[start : start + len(junk)] = junk
    return bytes(content[: int(kept * len(content))])


def fat_binary(*entries):
    body = b"".join(struct.pack("<H2xIQ12xI8xQ", kind, 48, 0, number, flags) for kind, number, flags in entries)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


FAT = fat_binary((2, 80, 0), (2, 90, 0x100000), (1, 80, 0)) + fat_binary((2, 90, 0x100000), (1, 80, 0))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("elf") / "liba.so"
    source = "#include <sys/random.h>\nint offered(void) { return getrandom(0, 0, 0); }"
    layout = "-Wl,-rpath,/a:/b,-z,noseparate-code,-z,norelro"  # no padding, so that damage hits something
    finished(["cc", "-shared", "-fPIC", "-s", "-x", "c", "-", layout, "-o", path], input=source)
    return path


@linux_only
def test_what_an_elf_file_says(library):
    elf = read_elf(library)
    assert (elf.needed[0], elf.rpaths, elf.floor("GLIBC")) == ("libc.so.6", ("/a", "/b"), (2, 25))
    defined, undefined = read_symbols(library)
    assert "offered" in defined and undefined == {"getrandom"}
    with pytest.raises(BuildError, match=r"a: 2\.25"):
        check_glibc((2, 17), {"a": library})


@linux_only
@given(damage)
def test_a_mangled_elf_file_is_read_or_passed_over(library, tmp_path, damage):
    content = mangled(library.read_bytes(), damage)
    elf = read_elf(io.BytesIO(content))
    assert elf is None or all(isinstance(part, int) for part in elf.floor("GLIBC"))
    (tmp_path / "mangled").write_bytes(content)
    assert is_whole(tmp_path / "mangled") in (True, False)


@given(st.sampled_from(FOREIGN), damage)
def test_mangled_pe_and_mach_o_files_are_judged_without_an_error(tmp_path, content, damage):
    (tmp_path / "mangled").write_bytes(mangled(content, damage))
    verdict = is_whole(tmp_path / "mangled")
    overwrites, kept = damage
    assert verdict is (kept >= 1) or overwrites


@pytest.mark.parametrize("content", [*FOREIGN, None], ids=["pe", "mach-o", "universal", "this python"])
def test_a_truncated_binary_is_told_from_a_signed_one(tmp_path, content):
    if content is None and sys.platform != "linux":
        pytest.skip("needs an unsigned ELF file")
    content, path = content or Path(sys.executable).read_bytes(), tmp_path / "op"
    for length, whole in [(len(content), True), (len(content) - 1, False), (70, False), (3, False), (0, False)]:
        path.write_bytes(content[:length])
        assert is_whole(path) is whole
    path.write_bytes(content + b"a signature")
    assert is_whole(path)


def test_only_the_architectures_of_every_source_count():
    machine_code, ptx = read_gpu_archs(b"before" + FAT + b"after")
    assert (list(map(str, machine_code)), list(map(str, ptx))) == (["9.0a"], ["8.0"])


@given(damage)
def test_a_mangled_fat_binary_gives_no_more_than_it_has_room_for(damage):
    machine_code, ptx = read_gpu_archs(mangled(FAT, damage))
    assert len(machine_code) + len(ptx) <= 5
