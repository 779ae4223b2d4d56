"""The README's three commands, on the sample, with freeze-ops installed from its wheel and no DeepSpeed."""

import re
import shutil
import sys
import zipfile

import pytest
from support import CHECKOUT, Project, clean_room, clone_environment, finished, pip_into

# What this environment has for the tests alone.
NOT_THE_USERS = ("deepspeed", "pytest", "_pytest", "hypothesis", "huggingface_hub", "pydantic", "mypy", "yaml", "tqdm")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    finished([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=CHECKOUT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def sample(tmp_path_factory, wheel):
    python = clone_environment(tmp_path_factory.mktemp("venv"), without=NOT_THE_USERS)
    pip_into(python, "install", "--no-deps", wheel)
    project = Project(tmp_path_factory.mktemp("sample"), python=python)
    for name in ("sample_app", "hooks"):
        shutil.copytree(CHECKOUT / name, project.root / name)
    assert "builtin:cpu_adam" in project.cli("prebuild", "--ops", "cpu_adam,fused_adam").stdout
    project.log = project.freeze("--additional-hooks-dir", "hooks", "sample_app/app.py").output
    return project


def test_the_wheel_has_one_top_level_package(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.partition("/")[0] for name in names if ".dist-info/" not in name} == {"freeze_ops"}
    assert {"freeze_ops/csrc/adam.h", "freeze_ops/hooks/hook-deepspeed.py"} <= set(names)


def test_the_sample_trains_in_the_clean_room(sample):
    assert "builtin:fused_adam (in the last prebuild)" in sample.log and "compiling" not in sample.log
    output = clean_room(sample.root / "dist/app", "app").stdout
    assert output.splitlines()[:2] == sample.python("sample_app/app.py").stdout.splitlines()[:2]
    assert len(re.findall(r"loaded builtin:\w+ \(.+\) from .*freeze_ops_pack", output)) == 2


def test_verify_passes_it(sample):
    assert sample.cli("verify", "dist/app", "--").stdout.count("loaded  builtin:") == 2
