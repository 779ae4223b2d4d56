"""The op and the settings that are used are the ones that were meant, and bad input gets a message."""

import json
import os
import shutil

import pytest
from support import TINY, linux_only, plan_of

import freeze_ops
from freeze_ops import SettingsError
from freeze_ops.config import find_root, load_settings

pytestmark = linux_only


@pytest.mark.parametrize(("cpu", "is_narrower"), [("native", True), ("v3", True), ("v2", False)])
def test_a_freeze_warns_when_an_earlier_prebuild_narrows_it(tiny, caplog, cpu, is_narrower):
    freeze_ops.build_pack(project=tiny.root, cpu=cpu)
    plan_of(tiny.root)
    assert ("To undo that, delete" in caplog.text) == is_narrower


def test_a_record_in_a_subfolder_has_the_settings_above_it(tiny, command, monkeypatch):
    tiny.write("sub/freeze-ops.trace.json", '{"format": 1, "ops": ["project:tiny"]}')
    monkeypatch.chdir(tiny.root / "sub")
    assert load_settings(find_root()).extensions[0].name == "tiny"
    assert "project:tiny" in command("prebuild")
    assert tiny.evaluate("load('tiny').value()", tiny.root / "sub/build/freeze-ops") == 42


def test_glibc_holds_for_a_prebuilt_wheel(tiny, command, monkeypatch):
    tiny.write("tiny.h", "#include <unistd.h>\n#define BASE gettid()")
    command("prebuild")
    monkeypatch.setenv("FREEZE_OPS_PREBUILT", str(tiny.pack))
    assert "need a newer one" in command("wheel", "--glibc", "2.17", status=1)


def empty(binary):
    binary.write_bytes(b"")


def zeros(binary):
    binary.write_bytes(bytes(binary.stat().st_size))


def zeros_at_the_end(binary):
    content = binary.read_bytes()
    binary.write_bytes(content[:4096].ljust(len(content), b"\0"))


def link_to_itself(binary):
    binary.unlink()
    binary.symlink_to(binary.name)


@pytest.mark.parametrize("damage", [empty, zeros, zeros_at_the_end, link_to_itself])
def test_a_damaged_binary(tiny, command, fresh_runtime, damage):
    command("prebuild")
    damage(next(tiny.pack.glob("ops/*")))
    bundle = tiny.root / "bundle"
    shutil.copytree(tiny.pack, bundle / "freeze_ops_pack", symlinks=True)
    for path in (tiny.pack, bundle):
        assert "Build it again" in command("inspect", path, status=1)
    with pytest.raises(freeze_ops.OpUnavailableError, match="cannot be loaded"):
        fresh_runtime.Session(tiny.pack).load_named("tiny")
    command("prebuild")
    assert json.loads(command("inspect", "--json", tiny.pack))["damaged"] == []


def test_a_file_beside_a_pack_is_not_its_app(tiny, command):
    command("prebuild", "--out", "dist/freeze_ops_pack")
    for path in (tiny.write("dist/notes.txt", ""), shutil.copy("/bin/sh", tiny.root / "dist")):
        assert "holds none" in command("inspect", path, status=1)


@pytest.mark.parametrize("keywords", [{"out": ""}, {"out": 3}, {"project": 3}])
def test_a_bad_keyword(keywords):
    with pytest.raises(SettingsError):
        freeze_ops.build_pack(**keywords)


def test_a_file_named_build(tiny, command):
    tiny.write("build", "#!/bin/sh")
    assert "is not a folder" in command("prebuild", status=2)
    assert "no freeze will follow this" in command("prebuild", "--out", "pack")
    assert os.path.isfile("pack/manifest.json") and (tiny.root / "build").read_text() == "#!/bin/sh"


def test_a_project_that_is_not_a_table(tiny, command):
    tiny.settings(TINY + '[[project]]\nname = "x"')
    assert "project_ops-0" in command("wheel")


def test_a_huge_array_is_refused_unparsed(tiny, command, monkeypatch):
    tiny.settings("[tool.freeze-ops]\nops = [" + '"a", ' * 2_800_000 + "]")
    assert "limit of 1 MiB" in command("prebuild", status=2)
