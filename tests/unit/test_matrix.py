import os
import sys
import zipfile

import pytest
from packaging.version import Version
from support import Project, finished

from freeze_ops.config import load_settings
from freeze_ops.errors import BuildError, SettingsError
from freeze_ops.freezers.matrix import combinations_of, write_index
from freeze_ops.freezers.matrix.combinations import version_for
from freeze_ops.freezers.matrix.environment import Environment
from freeze_ops.freezers.matrix.requirements import project_requirements


def test_every_pair_once():
    found = combinations_of(["3.11, 3.12", "3.11"], ["2.11.0+cu128"])
    assert found == [("3.11", "2.11.0+cu128"), ("3.12", "2.11.0+cu128")]


@pytest.mark.parametrize(("python", "torch"), [("311", "2.11.0"), ("3.11", "latest"), (",", "2.11.0"), ("3.11", "-e")])
def test_what_is_no_release_is_refused(python, torch):
    with pytest.raises(SettingsError):
        combinations_of([python], [torch])


def test_a_matrix_needs_sources(command, tiny):
    assert "Give --python or --torch" in command("wheel", "--index", "x", status=2)
    tiny.settings('[tool.freeze-ops]\nprebuilt = "."')
    assert "Unset prebuilt" in command("wheel", "--python", "3.11", status=2)


def empty_wheel(folder, name, version, *requirements):
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        lines += [f"Requires-Dist: {each}" for each in requirements]
        wheel.writestr(f"{name}-{version}.dist-info/METADATA", "\n".join(lines))
        wheel.writestr(f"{name}-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")


@pytest.mark.parametrize(
    ("torch", "option", "place", "expected"),
    [
        ("2.11.0+cu128", "--find-links", "", "ops-1.0+torch2.11.0.cu128"),
        ("2.11.0+cpu", "--find-links", "index.html", "ops-1.0+torch2.11.0.cpu"),
        ("2.9.1", "--index-url", "simple", "ops-1.0+torch2.9.1"),
    ],
)
def test_pip_takes_the_wheel_for_the_torch_that_it_installs(tmp_path, torch, option, place, expected):
    for release in ("2.9.1", "2.11.0+cu128", "2.11.0+cpu", "2.13.0"):
        empty_wheel(tmp_path / "torches", "torch", release)
        empty_wheel(tmp_path / "dist", "ops", version_for(Version("1.0"), release), f"torch=={release}")
    write_index(tmp_path / "dist")
    pip = [sys.executable, "-m", "pip", "--isolated", "install", "--dry-run", "--ignore-installed"]
    sources = [option, (tmp_path / "dist" / place).as_uri(), "--find-links", tmp_path / "torches"]
    if option == "--find-links":
        sources.append("--no-index")
    assert f"Would install {expected} torch-{torch}" in finished([*pip, *sources, "ops", f"torch=={torch}"]).stdout


def test_the_index_replaces_no_page_of_anothers(tmp_path):
    write_index(tmp_path)
    write_index(tmp_path)
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(SettingsError, match="Nothing was changed"):
        write_index(tmp_path)
    assert (tmp_path / "index.html").read_text() == "mine"


@pytest.mark.skipif(os.name != "posix", reason="needs a shell")
def test_an_indexs_password_is_on_no_command_line_and_in_no_message(tmp_path, monkeypatch):
    program = tmp_path / "uv"
    program.write_text(
        f'#!/bin/sh\necho "$@" >> {tmp_path}/words\n[ "$2" = venv ] || {{ echo "$UV_INDEX"; cat; exit 1; }}'
    )
    program.chmod(0o755)
    monkeypatch.setattr("uv.find_uv_bin", lambda: str(program))
    monkeypatch.setenv("PIP_INDEX_URL", "http://me:MADE_UP_SECRET@127.0.0.1/simple")
    (combination,) = combinations_of(["3.11"], ["2.13.0"])
    secret_url = "http://me:MADE_UP_SECRET@127.0.0.1/other"
    with pytest.raises(BuildError, match=r"http://\*\*\*\*@127.0.0.1/other") as raised:
        Environment(combination, [f"mine @ {secret_url}.whl"], [secret_url]).prepare()
    assert "MADE_UP_SECRET" not in (tmp_path / "words").read_text() + str(raised.value)


def test_the_projects_own_sources_are_followed(tmp_path):
    project = Project(tmp_path)
    project.write("libs/near/pyproject.toml", '[project]\nname = "near"')
    project.settings("""
[project]
dependencies = ["torch", "plain>=1", "Local_One[x]", "near", "forked", "private"]
[tool.uv]
workspace = {members = ["libs/*"]}
index = [{name = "ours", url = "http://127.0.0.1/simple"}]
[tool.uv.sources]
local-one = {path = "libs"}
near = {workspace = true}
forked = [{url = "http://a/b.whl", marker = "os_name == 'none'"}, {git = "http://127.0.0.1/f", tag = "v1"}]
private = {index = "ours"}
""")
    lines, indexes = project_requirements(load_settings(tmp_path))
    local = [f"--editable {tmp_path.as_uri()}/libs[x]", f"--editable {tmp_path.as_uri()}/libs/near"]
    assert lines[:5] == ["plain>=1", *local, "forked @ git+http://127.0.0.1/f@v1", "private"]
    assert indexes == ["http://127.0.0.1/simple"]
