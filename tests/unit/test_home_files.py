"""`include-files = ["~/..."]`: what ships, and that an app finds it as it would in a real home folder."""

import contextlib
import random
import shutil
import sqlite3

import pytest
from support import Project, inventory_of, linux_only, results, snapshot

from freeze_ops.errors import SettingsError
from freeze_ops.files import file_digest

pytestmark = linux_only

FILES = {".cache/kit/a.txt": "a", ".cache/kit/sub/b.txt": "b", ".cache/kit/plugin.py": "X = 1", ".other/c.txt": "c"}
START = """
import ctypes, glob, importlib, os, runpy, shutil, sqlite3, sys, tempfile
from pathlib import Path
home, work = os.environ["HOME"], os.getcwd()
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
    "native(f'{home}/.cache/kit/a.txt')",
    "len(os.listdir(shutil.copytree(f'{home}/.cache/kit', tempfile.mkdtemp(dir=work) + '/copy')))",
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


def bundle_of(home, folder):
    shutil.copytree(home.root, folder / "freeze_ops_home")
    return folder


def start_code(bundle):
    top = bundle / "freeze_ops_home"
    digests = {name: file_digest(top / name) for name in snapshot(top)}
    return f"from freeze_ops.runtime import home_files; home_files.start({str(bundle)!r}, 'app', {digests})"


def attempts(home, texts, home_folder, bundle=None):
    code = "\n".join([start_code(bundle) if bundle else "", START, *(f"attempt({text!r})" for text in texts)])
    return results(Project(home.root.parent / "work", **home.variables).python("-c", code, HOME=home_folder).stdout)


def test_with_no_home_reading_works_and_writing_fails(home, tmp_path):
    bundle = bundle_of(home, tmp_path / "bundle")
    before = snapshot(bundle)
    real = attempts(home, READS, home.root)
    assert attempts(home, READS, "/proc/nowhere", bundle) == real
    assert len(real) == len(READS) and "Error" not in "".join(real)
    writes = WRITES[1:]  # SQLite's own, which no mode keeps root from
    assert all(line.endswith("PermissionError") for line in attempts(home, writes, "/proc/nowhere", bundle))
    assert snapshot(bundle) == before


@pytest.mark.parametrize("seed", range(6))
def test_reads_and_writes_go_as_in_a_real_home_and_leave_the_bundle_alone(home, tmp_path, seed):
    texts = random.Random(seed).choices(READS + WRITES, k=40)
    texts.append("shutil.rmtree(os.path.expanduser('~/.cache/kit/sub'))")
    bundle = bundle_of(home, tmp_path / "bundle")
    before = snapshot(bundle)
    (tmp_path / "users").mkdir()
    assert attempts(home, texts, tmp_path / "users", bundle) == attempts(home, texts, home.root)
    assert snapshot(bundle) == before


def test_a_later_version_replaces_and_removes_only_what_is_still_as_it_was_placed(home, tmp_path):
    user = Project(tmp_path / "user")
    user.write(".other/c.txt", "c")  # their own, though it equals ours
    attempts(home, [], user.root, bundle_of(home, tmp_path / "first"))
    user.write(".cache/kit/sub/b.txt", "edited")

    for name in (".cache/kit/a.txt", ".cache/kit/sub/b.txt", ".other/c.txt"):
        home.write(name, "second")
    (home.root / ".cache/kit/plugin.py").unlink()
    attempts(home, [], user.root, bundle_of(home, tmp_path / "second"))
    texts = {name: text for name, text in snapshot(user.root).items() if name.endswith((".txt", ".py"))}
    assert texts == {".cache/kit/a.txt": b"second", ".cache/kit/sub/b.txt": b"edited", ".other/c.txt": b"c"}


@pytest.mark.parametrize("step", range(1, 8))
def test_a_start_that_is_killed_at_any_step_is_finished_by_the_next(home, tmp_path, step):
    user = Project(tmp_path / "user")
    attempts(home, [], user.root, bundle_of(home, tmp_path / "first"))
    for name in snapshot(home.root):
        home.write(name, "second")
    bundle = bundle_of(home, tmp_path / "second")
    dying = f"import os, sys; steps = iter(range({step}, 0, -1))\n"
    dying += "sys.addaudithook(lambda event, _: event == 'os.rename' and next(steps) == 1 and os._exit(9))\n"
    home.python("-c", dying + start_code(bundle), HOME=user.root, status=9)
    attempts(home, [], user.root, bundle)
    placed = {name: text for name, text in snapshot(user.root).items() if not name.startswith(".local/state")}
    assert placed == snapshot(home.root)


def included(home, monkeypatch, *patterns):
    monkeypatch.setenv("HOME", str(home.root))
    project = Project(home.root.parent / "project")
    project.write("app.py", "")
    inventory = inventory_of(project.root, overrides={"include-files": patterns})
    return sorted(place for place in inventory.files if place.startswith("freeze_ops_home"))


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
