import os
import struct
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import linux_only

from freeze_ops.pack.hardware import CPU_LEVELS
from freeze_ops.runtime import scratch, system


@linux_only
@pytest.mark.skipif(system.machine() != "x86_64", reason="needs x86-64")
def test_cpuid_agrees_with_the_kernel():
    from_kernel = system.kernel_features(Path("/proc/cpuinfo").read_text())
    levels = CPU_LEVELS["x86-64-v4"].features
    assert system.cpu_features("linux", "x86_64") & levels == from_kernel & levels >= CPU_LEVELS["x86-64-v2"].features


def test_windows_reports_levels(monkeypatch):
    monkeypatch.setattr(system, "_kernel32", lambda: SimpleNamespace(IsProcessorFeaturePresent=lambda code: code < 41))
    assert system.cpu_features("win32", "x86_64") == CPU_LEVELS["x86-64-v3"].features


def test_arm_has_one_level_that_needs_nothing():
    assert system.cpu_features("darwin", "aarch64") == CPU_LEVELS["armv8-a"].features == frozenset()


def test_windows_adds_a_dll_folder(monkeypatch):
    added = []
    monkeypatch.setattr(os, "add_dll_directory", added.append, raising=False)
    system.preload(Path("pack", "lib", "a.dll"), "win32")
    assert added == [str(Path("pack", "lib"))]


PE = b"MZ".ljust(0x3C, b"\0") + struct.pack("<I4s2xH12xH2x16xII16x", 0x40, b"PE", 1, 0, 100, 400)
MACH_O = b"\xcf\xfa\xed\xfe" + struct.pack("<12xI12xII32xQQ16x", 1, 0x19, 72, 100, 400)
UNIVERSAL = b"\xca\xfe\xba\xbe" + struct.pack(">I8xII4x", 1, 100, 400)


@pytest.mark.parametrize(
    "content",
    [PE.ljust(500), MACH_O.ljust(500), UNIVERSAL.ljust(500), *([None] if sys.platform == "linux" else [])],
    ids=lambda content: "elf" if content is None else content[:2].hex(),
)
def test_a_truncated_binary_is_told_from_a_signed_one(tmp_path, content):
    content, path = content or Path(sys.executable).read_bytes(), tmp_path / "op"
    for length, whole in [
        (len(content), True),
        (len(content) - 1, False),
        (70, False),
        (3, False),
        (0, False),
    ]:
        path.write_bytes(content[:length])
        assert system.is_whole(path) is whole
    path.write_bytes(content + b"a signature")
    assert system.is_whole(path)


@linux_only
def test_a_cache_folder_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    usual = scratch.lasting("triton")
    assert usual.parent == tmp_path / f"freeze-ops-{os.getuid()}"
    usual.parent.chmod(0o777)
    assert scratch.lasting("triton") != usual
