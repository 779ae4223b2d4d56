"""`build` and `verify` in this process, on one small app whose tasks each go wrong in one way."""

import os

import pytest
from support import TINY, Project, linux_only

from freeze_ops import cli

pytestmark = linux_only

APP = """
import sys
import freeze_ops
from freeze_ops.runtime.verify import report

is_frozen = hasattr(sys, "frozen")
task = sys.argv[1]
if task == "fall_back" and is_frozen:
    print("value 42")
elif task == "drift":
    print("value", is_frozen)
elif task == "crash":
    sys.exit("it broke")
elif task == "miss":
    freeze_ops.load(sys.argv[2])
else:
    print("value", freeze_ops.load("tiny").value())
    if task == "eager" and is_frozen:
        report.send("eager", "torch.compile", "a graph ran eagerly")
"""


def declare(project, task, match="^value"):
    project.settings(f'{TINY}[tool.freeze-ops.runs.one]\ncommand = ["app.py", "{task}"]\nmatch = "{match}"\n')


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("verified"), "tiny")
    project.write("app.py", APP)
    declare(project, "work")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)
        patch.setattr(cli, "_prepare_process", lambda: None)
        assert cli.main(["build", "app.py"]) == 0
    return project


@pytest.mark.parametrize(
    ("task", "status", "said"),
    [
        ("work", 0, "as unfrozen: exit status 0; 1 printed lines; the ops tiny"),
        ("drift", 1, "frozen:   value True"),
        ("fall_back", 1, "fell back to other code for tiny"),
        ("crash", 1, "it fails unfrozen too"),
        ("eager", 1, "a graph ran eagerly"),
    ],
)
def test_the_verdict_on_a_declared_run(tiny, command, task, status, said):
    declare(tiny, task)
    assert said in command("verify", "dist/app", status=status)


def test_a_match_that_selects_nothing_proves_nothing(tiny, command):
    declare(tiny, "work", match="^loss")
    assert "selects no line" in command("verify", "dist/app", status=1)


def test_an_eager_graph_is_only_mentioned_in_a_run_that_was_not_declared(tiny, command):
    assert "a graph ran eagerly" in command("verify", "dist/app", "--", "eager")


def test_a_single_run_that_fails_is_quoted(tiny, command):
    assert "Its last lines were:" in command("verify", "dist/app", "--", "crash", status=1)
    assert "the app asked for it" in command("verify", "dist/app", "--", "miss", "other", status=1)


def test_an_error_of_pyinstallers_is_passed_on_with_its_log(tiny, command):
    declare(tiny, "work")
    said = command("build", "app.py", "--", "--add-data", "absent.txt:.", status=1)
    assert os.path.join(tiny.root, "absent.txt") in said and "PyInstaller's whole log is" in said
