"""What goes to a customer: notices, a bill of materials, the same bytes twice, and an archive."""

import getpass
import hashlib
import json
import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from support import (
    CHECKOUT,
    FIXTURES,
    Project,
    clean_room,
    clone_environment,
    finished,
    linux_only,
    need,
    snapshot,
)

pytestmark = linux_only

NOTICES = "THIRD-PARTY-NOTICES.txt"
LICENCES = {"free": "License-Expression: AGPL-3.0-only", "lesser": "License: LGPL-2.1", "silent": ""}


def counter_beside_three_packages(root, **variables):
    project = Project(root / "counter", "runs", PYTHONPATH=root / "site-packages", **variables)
    for name in ("tiny.cpp", "tiny.h"):
        shutil.copy(FIXTURES / "tiny" / name, project.root)
    project.write("src/counter/__init__.py", f"from spaced import {', '.join(LICENCES)}\nimport ssl, sysconfig\n")
    site = Project(root / "site-packages")
    for name, licence in LICENCES.items():
        info = f"{name}-1.5.dist-info"
        files = {f"spaced/{name}.py": "", f"{info}/METADATA": f"Name: {name}\nVersion: 1.5\n{licence}\n"}
        files |= {f"{info}/licenses/COPYING": f"The terms of {name}."} if licence else {}
        files[f"{info}/RECORD"] = "".join(f"{place},,\n" for place in (*files, f"{info}/RECORD"))
        for place, text in files.items():
            site.write(place, text)
    project.bundle = project.root / "dist/counter"
    return project


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    need("bwrap")
    project = counter_beside_three_packages(tmp_path_factory.mktemp("first"))
    project.printed = project.cli("build", "--require-proof").stdout
    return project


@pytest.fixture
def copy(built, tmp_path):
    return shutil.copytree(built.bundle, tmp_path / "counter", symlinks=True)


def summary_line(printed, heading):
    return next(line for line in printed.splitlines() if heading in line)


def test_the_notices_cover_all_that_is_not_the_app(built):
    notices = (built.bundle / NOTICES).read_text()
    assert "free 1.5: AGPL-3.0-only" in notices and "The terms of free." in notices
    assert "silent 1.5: none was found" in notices and "counter 1" not in notices
    assert f"python {sys.version.split()[0]}" in notices and "PYTHON SOFTWARE FOUNDATION LICENSE" in notices
    assert "starts with its bootloader" in notices and "Bootloader Exception" in notices
    assert "OpenSSL" in notices and "glibc 2." in notices


def test_the_summary_names_what_to_look_into(built):
    assert summary_line(built.printed, "no licence was found").endswith(": silent")
    under_gpl = built.printed.partition("the GPL or the AGPL")[2]
    assert "free: AGPL-3.0-only" in under_gpl and "lesser" not in under_gpl
    assert "glibc 2." in summary_line(built.printed, "it runs on Linux")


def test_the_bill_of_materials_is_valid_and_has_every_file_once(built, copy):
    text = built.cli("inspect", "--sbom", copy, PYTHONPATH="").stdout
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    assert text == built.cli("inspect", "--sbom", built.bundle).stdout
    bill = json.loads(text)
    parts = {part["name"]: part for part in (bill["metadata"]["component"], *bill["components"])}
    assert parts["free"]["purl"] == "pkg:pypi/free@1.5"

    owners = {file["name"]: name for name, part in parts.items() for file in part.get("components", ())}
    files = [file for part in parts.values() for file in part.get("components", ())]
    digests = sorted((file["name"], file["hashes"][0]["content"]) for file in files)
    assert digests == sorted((name, hashlib.sha256(content).hexdigest()) for name, content in snapshot(copy).items())
    assert owners["_internal/counter/scale.txt"] == "counter" and owners["_internal/base_library.zip"] == "python"
    libraries = [name for name in owners if ".so" in name and "freeze_ops_pack" not in name]
    assert libraries and not [name for name in libraries if owners[name] == "counter"]


def test_inspect_names_each_file_that_is_missing_or_changed(built, copy):
    library = next(copy.glob("_internal/libssl*"))
    library.unlink()
    (copy / "_internal/counter/scale.txt").write_text("9999")
    printed = built.cli("inspect", copy, status=1).stderr
    assert f"lacks _internal/{library.name}" in printed and "changed: _internal/counter/scale.txt" in printed
    assert "its bill would be false" in built.cli("inspect", "--sbom", copy, status=1).stderr


def assert_same_bundles(one, other):
    first, second = snapshot(one), snapshot(other)
    assert [name for name in {*first, *second} if first.get(name) != second.get(name)] == []
    assert all((one / name).stat().st_mode == (other / name).stat().st_mode for name in first)


def test_another_user_in_another_folder_gets_the_same_bytes_and_an_edit_changes_few(built, tmp_path):
    user = {"USER": "other", "LOGNAME": "other", "HOME": tmp_path, "TZ": "Asia/Tokyo", "PYTHONHASHSEED": 7}
    other = counter_beside_three_packages(tmp_path / "a b/deeper", FREEZE_OPS_CACHE=tmp_path / "cache", **user)
    mask = os.umask(0o077)
    try:
        other.cli("build")
    finally:
        os.umask(mask)
    assert_same_bundles(built.bundle, other.bundle)

    before = snapshot(other.bundle)
    with open(other.root / "src/counter/cli.py", "a") as file:
        file.write("EDITED = True\n")
    other.cli("build")
    after = snapshot(other.bundle)
    changed = sum(len(content) for name, content in after.items() if content != before.get(name))
    assert 0 < changed < sum(map(len, after.values())) / 100

    # A rebuild is a shortcut, and must end as a first build does.
    shutil.copy(built.root / "src/counter/cli.py", other.root / "src/counter/cli.py")
    other.cli("build")
    assert_same_bundles(built.bundle, other.bundle)


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [(), ("--", "--onefile")], ids=["onedir", "onefile"])
def test_so_do_two_environments(tmp_path, arguments):
    projects = []
    for name in ("one", "another/deeper"):
        python = clone_environment(tmp_path / name / "venv")
        ours = shutil.copytree(CHECKOUT / "freeze_ops", tmp_path / name / "ours/freeze_ops")
        for folder in ("hooks", "csrc"):
            shutil.copytree(CHECKOUT / folder, ours.with_name(folder))
        site = python.parent.parent / os.path.relpath(sysconfig.get_path("purelib"), sys.prefix)
        (site / "ours.pth").write_text(str(ours.parent))
        for info in Path(sysconfig.get_path("purelib")).glob("freeze_ops-*"):
            shutil.copytree(info, site / info.name)
        projects.append(counter_beside_three_packages(tmp_path / name, python=python))
        projects[-1].cli("build", *arguments)
    for project in projects:
        for note in project.root.glob("dist/.freeze-ops-*"):
            note.unlink()
    assert_same_bundles(*(project.root / "dist" for project in projects))


def test_no_path_of_this_machine_is_in_what_we_write(built):
    contents = snapshot(built.bundle)
    ours = [each for name, each in contents.items() if "freeze_ops" in name or "/" not in name or name.endswith(".pyc")]
    paths = [built.root.parent, CHECKOUT, sys.prefix, os.environ["FREEZE_OPS_CACHE"], f"/{getpass.getuser()}/."]
    assert [path for path in paths if any(str(path).encode() in content for content in ours)] == []


def test_a_proven_bundle_is_packaged_and_runs_when_unpacked(built, tmp_path):
    need("zstd")
    result = built.cli("package", "dist/counter")
    assert "These very bytes were proven." in result.stdout and "writing counter.tar.zst" in result.stderr
    finished(["sha256sum", "--check", "counter.tar.zst.sha256"], cwd=built.root / "dist")
    finished(["tar", "-xf", built.root / "dist/counter.tar.zst", "-C", tmp_path])
    assert_same_bundles(built.bundle, tmp_path / "counter")
    assert clean_room(tmp_path / "counter", "counter", "check", "tiny").stdout == "[True] []\n"
    assert "inside the bundle" in built.cli("package", built.bundle, "--out", built.bundle / "a.zip", status=2).stderr


def test_where_there_is_no_note_it_says_so(built, copy, tmp_path):
    assert "were proven" in built.cli("package", copy).stdout
    assert "Not proven" in built.cli("package", copy, FREEZE_OPS_CACHE=tmp_path / "empty").stdout


@pytest.mark.parametrize(("name", "words"), [("_internal/counter/scale.txt", "has changed"), ("extra", "was added")])
def test_a_bundle_that_has_changed_is_refused_unless_forced(built, copy, tmp_path, name, words):
    (copy / name).write_text("9999")
    assert f"{name} {words}" in built.cli("package", copy, status=1).stderr
    assert os.listdir(tmp_path) == ["counter"]
    assert "has changed since it was built" in built.cli("package", copy, "--force").stdout
    assert (tmp_path / "counter.tar.zst").exists()


def test_so_is_one_that_failed_its_proof(built, copy):
    (copy / "_internal/counter/scale.txt").write_text("7")
    built.cli("verify", copy, status=1)
    assert "FAILED their proof" in built.cli("package", copy, status=1).stderr
