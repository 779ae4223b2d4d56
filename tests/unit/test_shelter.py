"""A declared run sees this machine's files, and leaves them as they were."""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support import Project, finished, linux_only, read_evidence, snapshot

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
Path("~/.cache").expanduser().mkdir()
Path("~/.cache/tool").expanduser().write_text("kept")
"""
VERBS = [
    *("append", "write", "make", "mkdir", "unlink", "rmdir", "rmtree", "symlink", "relative link", "chmod", "utime"),
    *("by folder", "rename", "hard link", "echo", "sed", "rm", "cp", "cd"),
    *("exchange", "truncate", "creat", "fchmod", "futimens", "reopen", "map"),
]


def test_a_traced_run_harms_nothing(tiny, command, means, tmp_path, monkeypatch):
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


def states_under(*tops):
    """All that can be known of each entry, but when it was read."""
    states = {}
    for path in [path for top in tops for path in (top, *top.rglob("*"))]:
        status = path.lstat()
        content = path.read_bytes() if path.is_file() and not path.is_symlink() else None
        states[path] = (status.st_mode, status.st_mtime_ns, status.st_ctime_ns, status.st_nlink, content)
    return states


@pytest.fixture
def elsewhere():
    """A folder outside the project, the home folder and the temporary ones."""
    parent = next((each for each in ("/srv", "/run/lock") if os.access(each, os.W_OK)), None)
    with tempfile.TemporaryDirectory(dir=parent or pytest.skip("needs a folder elsewhere"), suffix="elsewhere") as name:
        yield Path(name)


def plain_output(project, tmp_path, side="plain"):
    settings = load_settings(project.root)
    resolved = resolve_run(settings.runs[0], project.root, project.root)
    outcome = Sides(resolved, tmp_path / "sides", Reporter()).plain(settings, side)
    assert outcome.ending.has_succeeded, outcome.ending.tail
    return (outcome.folder / "standard output").read_text()


@pytest.mark.parametrize("seed", range(int(os.environ.get("FREEZE_OPS_TEST_SEEDS", 4))))
def test_a_run_sees_what_it_would_unconfined_and_leaves_nothing(tmp_path, elsewhere, monkeypatch, means, seed):
    rng = random.Random(seed)
    project, home = Project(tmp_path / "a, b: c", "confined"), Project(tmp_path / "home")
    monkeypatch.setenv("HOME", str(home.root))
    finished(["cc", "routes.c", "-o", "routes"], cwd=project.root)
    for top in (project, home, Project(elsewhere)):
        for first in "abc":
            for second in rng.sample("abc", 2):
                top.write(f"tree/{first}/{second}" + rng.choice(["", "", "/a", "/b"]), "old")

    def any_name(top):
        return os.path.join(top, *rng.choices("abc", k=rng.choice([1, 2, 2, 2, 3, 3])))

    changes = []
    for _ in range(150):
        top = rng.choice(["tree", f"{project.root}/tree", "~/tree", f"{elsewhere}/tree"])
        changes.append([rng.choice(VERBS), any_name(top), any_name(top)])
    project.write("changes.json", json.dumps(changes))
    project.settings("[tool.freeze-ops.runs.edit]\ncommand = 'app.py'\nmatch = '^SEEN'")

    before = states_under(project.root, home.root, elsewhere)
    confined = plain_output(project, tmp_path)
    assert states_under(project.root, home.root, elsewhere) == before
    unconfined = subprocess.check_output([sys.executable, "app.py"], cwd=project.root, text=True)
    assert confined.splitlines() == unconfined.splitlines()
    assert confined.count("True") > 20


def test_a_refused_write_is_named_and_the_advice_mends_it(tiny, command, means, elsewhere):
    tiny.write("app.py", f"open('{elsewhere}/model', 'w')")
    tiny.settings("[tool.freeze-ops.runs.save]\ncommand = 'app.py'")
    assert f"could not write {elsewhere}/model" in command("trace", status=1)
    tiny.settings(f"[tool.freeze-ops.runs.save]\ncommand = 'app.py'\ninputs = ['{elsewhere}']")
    assert "could not write" not in command("trace") and not os.listdir(elsewhere)


def test_with_no_means_a_run_waits_for_the_flag(tiny, command, no_means):
    tiny.write("app.py", "open('result', 'w')")
    tiny.settings("[tool.freeze-ops.runs.save]\ncommand = 'app.py'")
    for name in ("trace", "build"):
        said = command(name, status=1)
        assert "ptrace: Operation not permitted" in said and "ptrace_scope" in said and "--unsheltered" in said
    assert not (tiny.root / "result").exists()
    command("trace", "--unsheltered")
    assert (tiny.root / "result").exists()


COMPILER = """
import os, pathlib
source = pathlib.Path("op.txt").read_text()
built = pathlib.Path(os.environ["TORCH_EXTENSIONS_DIR"], "op", "op.so")
if not built.exists() or built.read_text() != source:
    built.parent.mkdir(parents=True, exist_ok=True)
    built.write_text(source)
    built.with_name(f"{source}.done").touch()
    print("compiled")
"""


def test_a_compile_is_done_once_and_replaces_nothing_of_the_authors(tmp_path, monkeypatch, means):
    project, cache = Project(tmp_path / "project"), tmp_path / "extensions"
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(cache))
    project.write("app.py", COMPILER)
    project.settings("[tool.freeze-ops.runs.use]\ncommand = 'app.py'\nmatch = ''")
    printed = []
    for number, source in enumerate(["one", "one", "two", "two", "three", "three"]):
        project.write("op.txt", source)
        printed.append(plain_output(project, tmp_path, str(number)))
    assert printed == ["compiled\n", ""] * 3
    assert snapshot(cache) == {"op/op.so": b"one", "op/one.done": b""}


WORKERS = """
import multiprocessing, os, shutil
from multiprocessing import shared_memory
os.makedirs("new/deep")
shutil.move("old", "new/deep/moved")
os.chdir("new/deep")
print(os.getcwd(), os.readlink("/proc/self/cwd"), open("moved/inner/file").read())
with multiprocessing.Manager() as manager:
    print(manager.list([1])[0], shared_memory.SharedMemory(create=True, size=10).size)
"""


def test_a_run_has_its_usual_paths_sockets_and_shared_memory(tmp_path, means):
    project = Project(tmp_path / "project")
    project.write("app.py", WORKERS)
    project.write("old/inner/file", "text")
    project.settings("[tool.freeze-ops.runs.use]\ncommand = 'app.py'\nmatch = '^[/1]'")
    assert plain_output(project, tmp_path) == f"{project.root}/new/deep {project.root}/new/deep text\n1 10\n"
