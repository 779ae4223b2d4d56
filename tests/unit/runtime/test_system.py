import ctypes
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import linux_only

from freeze_ops.pack import features_of
from freeze_ops.runtime import scratch
from freeze_ops.runtime.systems import SYSTEM
from freeze_ops.runtime.systems.linux import Linux, kernel_features
from freeze_ops.runtime.systems.macos import MacOS
from freeze_ops.runtime.systems.windows import Windows

x86_linux_only = pytest.mark.skipif(sys.platform != "linux" or SYSTEM.machine != "x86_64", reason="needs x86-64 Linux")


@x86_linux_only
def test_cpuid_agrees_with_the_kernel():
    from_kernel = kernel_features(Path("/proc/cpuinfo").read_text())
    levels = features_of("x86-64-v4")
    assert Linux().cpu_features & levels == from_kernel & levels >= features_of("x86-64-v2")


@x86_linux_only
def test_the_kernel_is_asked_where_code_may_not_be_run_from_memory(monkeypatch):
    def refuse(code):
        raise OSError("executable memory is not allowed")

    monkeypatch.setattr("freeze_ops.runtime.systems.cpuid._map_executable", refuse)
    assert Linux().cpu_features >= features_of("x86-64-v2")


def test_windows_reports_levels_where_code_may_not_be_run_from_memory(monkeypatch):
    def refuse(code):
        raise OSError("executable memory is not allowed")

    monkeypatch.setattr("freeze_ops.runtime.systems.windows._allocate_executable", refuse)
    kernel32 = SimpleNamespace(IsProcessorFeaturePresent=lambda code: code < 41)
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(kernel32=kernel32), raising=False)
    assert Windows().x86_features() == features_of("x86-64-v3")


def test_x86_code_is_never_run_on_arm(monkeypatch):
    asked = []
    monkeypatch.setattr(MacOS, "x86_features", lambda self: asked.append(self.machine) or frozenset({"avx"}))
    found = {}
    for name in ("arm64", "x86_64"):
        monkeypatch.setattr(os, "uname", lambda name=name: SimpleNamespace(machine=name), raising=False)
        system = MacOS()
        found[system.machine] = system.cpu_features
    assert asked == ["x86_64"]
    assert found == {"aarch64": set(), "x86_64": {"avx"}}


def test_windows_adds_a_dll_folder(monkeypatch):
    added = []
    monkeypatch.setattr(os, "add_dll_directory", added.append, raising=False)
    Windows().preload(Path("pack", "lib", "a.dll"))
    assert added == [str(Path("pack", "lib"))]


@linux_only
def test_a_cache_folder_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    usual = scratch.lasting("triton")
    assert usual.parent == tmp_path / f"freeze-ops-{os.getuid()}"
    usual.parent.chmod(0o777)
    assert scratch.lasting("triton") != usual
