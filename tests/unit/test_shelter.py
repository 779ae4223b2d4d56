"""A declared run sees the whole project, and leaves it, its inputs and the home folder as they were."""

import json
import os
import random
import shutil
import subprocess
import sys

import pytest
from support import Project, linux_only, read_evidence, slow_after, snapshot

from freeze_ops.config import load_settings
from freeze_ops.proof.sides import Sides
from freeze_ops.reporter import Reporter
from freeze_ops.runs import resolve_run

pytestmark = linux_only

SPOILER = """
import os, shutil, sys
from pathlib import Path
import mine
assert Path("notes/todo.txt").read_text() == Path("~/.tool/model.txt").expanduser().read_text() == "the author's"
assert not os.path.exists("out"), "an earlier run's output is in sight"
os.mkdir("out")
for name in ["out/model.txt", "notes/todo.txt", "data/rows.txt", "linked/big.txt", "~/.tool/model.txt", "~/new"]:
    Path(name).expanduser().write_text("spoilt")
Path(mine.__file__).with_name("log.txt").write_text("spoilt")
Path(sys.argv[1]).write_text("spoilt")
shutil.rmtree("notes")
Path("~/.cache/tool").expanduser().write_text("kept")
"""
RANDOM_EDITS = """
import json, os, shutil, sys
for verb, name, other in json.loads(sys.argv[1]):
    try:
        if verb == "write":
            os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
            open(name, "a").write(other)
        elif verb == "remove":
            shutil.rmtree(name) if os.path.isdir(name) else os.unlink(name)
        else:
            shutil.move(name, other)
    except (OSError, shutil.Error):
        pass
for parent, _, names in sorted(os.walk("tree")):
    print("TREE", parent, [(name, open(os.path.join(parent, name)).read()) for name in sorted(names)])
"""


def test_a_traced_run_harms_nothing(tiny, command, shelter, tmp_path, monkeypatch):
    outside = Project(tmp_path)
    for name in ("home/.tool/model.txt", "elsewhere/big.txt", "given/rows.txt"):
        outside.write(name, "the author's")
    for name in ("out/model.txt", "notes/todo.txt", "data/rows.txt", "src/mine/__init__.py"):
        tiny.write(name, "" if name.endswith(".py") else "the author's")
    (tiny.root / "linked").symlink_to(tmp_path / "elsewhere")
    tiny.write("app.py", SPOILER)
    given = tmp_path / "given"
    run = f'command = ["app.py", "{given}/rows.txt"]\ninputs = ["data", "{given}"]\noutputs = ["out"]'
    tiny.settings(f"[tool.freeze-ops.runs.train]\n{run}")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(tiny.root / "src"))

    before = snapshot(tmp_path)
    command("trace")
    after = snapshot(tmp_path)
    assert after.keys() - before.keys() == {"project/freeze-ops.trace.json", "home/.cache/tool"}
    assert before.items() <= after.items()
    used = read_evidence(tiny.root / "freeze-ops.trace.json").used
    assert "mine" in used.modules and used.search_path == (".", "src")


def test_a_trace_from_the_command_line_is_a_real_run(tiny, command):
    tiny.write("app.py", "open('result', 'w')")
    command("trace", "app.py")
    assert (tiny.root / "result").exists()


@pytest.mark.parametrize("seed", slow_after(1, range(3)))
def test_a_run_finds_what_it_would_in_place(tmp_path, shelter, seed):
    rng = random.Random(seed)

    def any_name():
        return os.path.join("tree", *rng.choices("abc", k=rng.randint(1, 3)))

    project = Project(tmp_path / "a, b: c")
    for number in range(12):
        project.write(f"{any_name()}/{number}", "old")
    edits = [(rng.choice(["write", "write", "remove", "move"]), any_name(), any_name()) for _ in range(25)]
    project.write("app.py", RANDOM_EDITS)
    words = ["app.py", json.dumps(edits)]
    project.settings(f"[tool.freeze-ops.runs.edit]\ncommand = {json.dumps(words)}\nmatch = '^TREE'")
    settings, before = load_settings(project.root), snapshot(project.root)

    resolved = resolve_run(settings.runs[0], project.root, project.root)
    outcome = Sides(resolved, tmp_path / "sides", Reporter()).plain(settings)
    assert snapshot(project.root) == before
    copy = shutil.copytree(project.root, tmp_path / "copy")
    in_place = subprocess.check_output([sys.executable, *words], cwd=copy, text=True)
    assert (outcome.folder / "standard output").read_text() == in_place != ""
    changed = dict(snapshot(copy).items() - before.items())
    assert snapshot(outcome.folder / "written").items() <= snapshot(copy).items()
    assert {name for name in changed if b"tree" in changed[name]} <= snapshot(outcome.folder / "written").keys()
