"""`include-files = ["~/..."]`: what ships, and that an app finds it as it would in a real home folder."""

import contextlib
import random
import shutil
import sqlite3

import pytest
from support import Project, linux_only, results, snapshot

from freeze_ops.bundling import Inventory
from freeze_ops.bundling.home_files import add_home_files
from freeze_ops.config import load_settings
from freeze_ops.errors import SettingsError
from freeze_ops.reporter import Reporter

pytestmark = linux_only

FILES = {".cache/kit/a.txt": "a", ".cache/kit/sub/b.txt": "b", ".cache/kit/plugin.py": "X = 1", ".other/c.txt": "c"}
NAMED = [".cache/kit", ".other/c.txt"]
START = """
import ctypes, glob, importlib, os, runpy, shutil, sqlite3, sys
from pathlib import Path
home = os.environ["HOME"]
def native(path):
    return os.read(ctypes.CDLL(None).open(os.fsencode(path), 0), 9)
def imported():
    sys.path.insert(0, f"{home}/.cache/kit")
    return importlib.import_module("plugin").X
def query(statement):
    with sqlite3.connect(os.path.expanduser("~/.cache/kit/rows.db")) as database:
        return database.execute(statement).fetchall()
def walked():
    top = os.path.expanduser("~/.cache/kit")
    return sorted(os.path.relpath(os.path.join(at, name), top) for at, _, names in os.walk(top) for name in names)
def removed_from_inside():
    os.chdir(os.path.expanduser("~/.cache/kit"))
    os.remove("spare")
def attempt(text):
    try:
        print("RESULT", text, eval(text))
    except OSError as error:
        print("RESULT", text, type(error).__name__)
"""
READS = [
    "open(f'{home}/.cache/kit/a.txt').read()",
    "(Path.home() / '.cache/kit/sub/b.txt').read_text()",
    "native(os.path.join(home, '.cache', 'kit', 'a.txt'))",
    "native(os.path.expanduser('~/.other/c.txt'))",
    "native(str(Path.home() / '.cache' / 'kit' / 'sub' / 'b.txt'))",
    "sorted(os.listdir(f'{home}/.cache/kit'))",
    "sorted(os.listdir(f'{home}/.other'))",
    "sorted(path.name for path in (Path.home() / '.cache/kit').rglob('*.txt'))",
    "[open(path).read() for path in sorted(glob.glob(f'{home}/.cache/kit/*.txt'))]",
    "os.path.isdir(f'{home}/.other'), os.path.exists(f'{home}/.cache/kit/new.txt')",
    "os.path.getsize(f'{home}/.cache/kit/a.txt')",
    "os.makedirs(f'{home}/.cache/kit/sub', exist_ok=True)",
    "(Path.home() / '.other').mkdir(parents=True, exist_ok=True)",
    "runpy.run_path(os.path.expanduser('~/.cache/kit/plugin.py'))['X']",
    "imported()",
    "walked()",
    "query('select * from rows')",
    "open(os.path.expanduser('~/.cache/kit/') + 'a.txt').read()",
]
WRITES = [
    "query('insert into rows values (2)')",
    "removed_from_inside()",
    "open(file=os.path.expanduser('~/.cache/kit/a.txt'), mode='w', buffering=1).write('by keyword' + os.linesep)",
    "os.rename(os.path.expanduser('~/.cache/kit/spare'), os.path.expanduser('~/.other/moved'))",
    "(Path.home() / '.cache/kit/a.txt').write_text('changed')",
    "print('more', file=open(os.path.expanduser('~/.other/c.txt'), 'a'), flush=True)",
    "Path(os.path.expanduser('~/.cache/kit'), 'new.txt').write_text('new')",
    "Path(os.path.dirname(os.path.expanduser('~/.other/c.txt')), 'beside.txt').write_text('beside')",
    "os.mkdir(os.path.join(home, '.cache/kit/made'))",
]


@pytest.fixture
def home(tmp_path):
    home = Project(tmp_path / "home", PYTHONDONTWRITEBYTECODE=1)
    for name, text in FILES.items():
        home.write(name, text)
    home.write(".cache/kit/spare", "")
    with contextlib.closing(sqlite3.connect(home.root / ".cache/kit/rows.db")) as database:
        database.executescript("create table rows as select 1")
    return home


def attempts(home, texts, home_folder, bundled=None):
    serve = (
        f"from freeze_ops.runtime.home_files import *; serve_home_files({str(bundled)!r}, {NAMED})" if bundled else ""
    )
    code = "\n".join([serve, START, *(f"attempt({text!r})" for text in texts)])
    return results(home.python("-c", code, HOME=home_folder).stdout)


def test_reading_needs_no_home(home):
    real = attempts(home, READS, home.root)
    assert attempts(home, READS, "/proc/nowhere", bundled=home.root) == real
    assert len(real) == len(READS) and "Error" not in "".join(real)


@pytest.mark.parametrize("seed", range(6))
def test_reads_and_writes_go_as_in_a_real_home_and_leave_the_bundle_alone(home, tmp_path, seed):
    texts = random.Random(seed).choices(READS + WRITES, k=40)
    bundled = shutil.copytree(home.root, tmp_path / "bundled")
    before = snapshot(bundled)
    (tmp_path / "users").mkdir()
    deleting = "shutil.rmtree(os.path.expanduser('~/.cache/kit/sub'))"
    assert attempts(home, [*texts, deleting], tmp_path / "users", bundled) == attempts(
        home, [*texts, deleting], home.root
    )
    assert snapshot(bundled) == before


def included(home, monkeypatch, *patterns):
    monkeypatch.setenv("HOME", str(home.root))
    inventory = Inventory()
    add_home_files(inventory, load_settings(home.root, {"include-files": patterns}), Reporter())
    return sorted(inventory.files)


def test_a_hubs_token_never_ships(home, monkeypatch):
    home.write(".cache/huggingface/token", "secret")
    patterns = ["~/.cache/huggingface", "~/.cache/huggingface/token", "~/.other/*"]
    assert included(home, monkeypatch, *patterns) == ["freeze_ops_home/.other/c.txt"]


@pytest.mark.parametrize("pattern", ["~/", "~/*", "~/../x", "~/absent"])
def test_the_whole_home_or_nothing_is_refused(home, monkeypatch, pattern):
    with pytest.raises(SettingsError, match="include-files has"):
        included(home, monkeypatch, pattern)


def test_the_trace_advises_a_programs_data_and_never_the_authors_settings(home, tmp_path):
    home.write(".aws/config", "[default]")
    project = Project(tmp_path / "app", HOME=home.root)
    project.write(
        "app.py", "import os\nfor name in ('.cache/kit/a.txt', '.aws/config'): open(os.path.expanduser(f'~/{name}'))"
    )
    line = 'include-files = ["~/.cache/kit/a.txt"]'
    printed = project.cli("trace", "app.py").stderr
    assert line in printed and "~/.aws/config, which only this machine has" in printed
    project.settings(f"[tool.freeze-ops]\n{line}")
    assert "kit" not in project.cli("trace", "app.py").stderr
