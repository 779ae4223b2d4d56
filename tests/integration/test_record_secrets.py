"""The record holds no secret, and only a build's own files are moved to a temporary folder."""

import pytest
from support import Project, finished, from_pack, linux_only, need, results

pytestmark = linux_only

START = """
import os, sys
from pathlib import Path
from torch.utils.cpp_extension import load, load_inline
here = Path(__file__).parent
"""
WRITES_ONLY_A_CHANGE = """
wanted = f"#define BASE {sys.argv[1]} // MADE_UP_SECRET{sys.argv[1]}"
if (here / "tiny.h").read_text() != wanted:
    (here / "tiny.h").write_text(wanted)
print("RESULT", load("keyed", [str(here / "tiny.cpp")]).value())
"""


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "project", "tiny", HOME=Project(tmp_path / "home").root)
    project.settings("[tool.freeze-ops]")
    finished([need("git"), "init", "-q", project.root])
    project.write(".gitignore", "tiny.h")
    project.write("tiny.h", "#define BASE 1 // MADE_UP_SECRET1")
    return project


def record_of(project):
    return (project.root / "freeze-ops.trace.json").read_text()


@pytest.mark.slow
def test_an_ignored_header_is_kept_as_a_digest_until_a_run_writes_it(project):
    project.write("app.py", START + WRITES_ONLY_A_CHANGE)
    project.cli("trace", "app.py", "1")
    assert "MADE_UP_SECRET" not in record_of(project)
    project.cli("trace", "app.py", "2")
    assert (
        "MADE_UP_SECRET1" not in record_of(project)
        and "Trace the run that needs that text" in project.cli("prebuild").output
    )
    project.cli("trace", "app.py", "1")
    assert "Trace the run" not in project.cli("prebuild").output
    assert [results(from_pack(project, "app.py", arguments=[base]).stdout) for base in "21"] == [["4"], ["3"]]


def test_a_variables_value_is_refused_and_an_ignored_file_in_a_generated_source_is_quoted(project):
    code = """
source = (here / "tiny.cpp").read_text().replace('#include "tiny.h"', (here / "tiny.h").read_text())
(here / "made.cpp").write_text(source)
print("RESULT", load("quoted", [str(here / "made.cpp")]).value())
if "API_TOKEN" in os.environ:
    load("flagged", [str(here / "tiny.cpp")], extra_cflags=["-DTOKEN=" + os.environ["API_TOKEN"]])
"""
    project.write("app.py", START + code)
    said = project.cli("trace", "app.py", status=1, API_TOKEN="MADE_UP_SECRET_VARIABLE").stderr
    assert "holds the value of API_TOKEN" in said and "MADE_UP_SECRET" not in record_of(project) + said
    project.cli("prebuild")
    assert results(from_pack(project, "app.py").stdout) == ["3"]


def test_the_apps_own_save_fails_where_its_build_folder_is_moved(project):
    code = """
build = Path.home() / ".trainer/build"
build.mkdir(parents=True, exist_ok=True)
(build / "version.txt").write_text("1")
print("RESULT", load("saving", [str(here / "tiny.cpp")], build_directory=str(build)).value())
(build.parent / "model.txt").write_text("weights")
"""
    project.write("app.py", START + code)
    project.cli("trace", "app.py")
    project.cli("prebuild")
    output = from_pack(project, "app.py", HOME="/dev/null", status=1)
    assert results(output.stdout) == ["3"] and "/dev/null/.trainer/model.txt" in output.stderr
