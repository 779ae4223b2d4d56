"""A bundle beside the installed project that it was built from. No run has gone where these tests go."""

import json
import random
import shutil

import pytest
from crowd import install
from support import Project, clean_room, finished, linux_only, need, results, snapshot

pytestmark = linux_only

APP = """
import glob, importlib, importlib.metadata, importlib.resources, importlib.util, json, os, pathlib, pickle, pkgutil
import site, sqlite3, subprocess, sys, sysconfig
import kit, shop

def at(name):
    package, _, rest = name.partition("/")
    return pathlib.Path(sys.modules[package].__file__).parent / rest

def names(paths, top):
    found = [os.path.relpath(path, at(top)) for path in paths]
    return sorted(name for name in found if "__pycache__" not in name)

WAYS = {
    "read": lambda name: at(name).read_text(),
    "resource": lambda name: (importlib.resources.files(name.split("/")[0]) / name.split("/", 1)[1]).read_text(),
    "size": lambda name: os.path.getsize(at(name)),
    "exists": lambda name: (at(name).exists(), at(name).is_dir()),
    "list": lambda name: names(at(name).iterdir(), name),
    "glob": lambda name: names(glob.glob(f"{at(name)}/*/*.py"), name),
    "rglob": lambda name: names(at(name).rglob("*.json"), name),
    "walk": lambda name: names((f"{top}/{each}" for top, _, files in os.walk(at(name)) for each in files), name),
    "modules": lambda name: [module.name for module in pkgutil.iter_modules([str(at(name))])],
    "import": lambda name: importlib.import_module(name).VALUE,
    "spec": lambda name: os.path.basename(importlib.util.find_spec(name).origin),
    "eval": eval,
}

if __name__ == "__main__":
    print("RESULT ready", open(os.path.expanduser("~/.shop/rates.txt")).read())
    for way, name in json.loads(sys.argv[1]) if sys.argv[1:] else ():
        try:
            print("RESULT", way, name, WAYS[way](name))
        except (OSError, ImportError, AttributeError, SyntaxError) as error:
            print("RESULT", way, name, type(error).__name__)
"""
SETTINGS = """
[project]
name = "shop"
version = "1"
dependencies = ["kit", "space-one"]
[tool.freeze-ops]
include-files = ["~/.shop/rates.txt"]
[tool.freeze-ops.runs.one]
command = ["app.py"]
match = "^RESULT"
"""
HOOK = "datas = [('extra/by_hook.txt', '.')]\nhiddenimports = ['hooked']"
FLAGS = ["--additional-hooks-dir", "hooks", "--hidden-import", "hidden", "--add-data", "extra/server.key:."]
WORKERS_CODE = """
import multiprocessing, os, sqlite3

def double(number):
    found = os.listdir(__path__[0] + "/empty")
    return found if __debug__ else found + sqlite3.connect("").execute(f"select 2 * {number}").fetchall()

def main():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print("RESULT", pool.map(double, [4]))
"""


def random_package(name, chance):
    """Return the texts of a package's files."""
    files = {f"{name}/__init__.py": ""}
    folders = [name]
    for number in range(40):
        folder = chance.choice(folders)
        kind = chance.choice(["module", "module", "data", "data", "package", "folder"])
        if kind == "module":
            files[f"{folder}/m{number}.py"] = f"VALUE = {number}  # a private comment"
        elif kind == "data":
            files[f"{folder}/d{number}{chance.choice(['.json', '.md', ' é.txt', ''])}"] = str(chance.random())
        else:
            folders.append(f"{folder}/f{number}")
            files[f"{folders[-1]}/{'__init__.py' if kind == 'package' else 'a.json'}"] = f"VALUE = {number}"
    return files


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    top = tmp_path_factory.mktemp("real")
    site = top / "site-packages"
    project = Project(top / "project", PYTHONPATH=site, HOME=top / "home")
    Project(top / "home").write(".shop/rates.txt", "7")
    chance = random.Random(0)
    own, library = random_package("shop", chance), random_package("kit", chance)
    project.files = {**own, **library}
    paths = {"kit.pth": f"kit_more\n{top}\nimport os; os.environ['BY_PTH'] = 'yes'\n", "kit_more/extra.py": "VALUE = 2"}
    install(
        site, "kit", {**library, **paths, "kit/plugin.py": "VALUE = 1"}, (), "[kit.plugins]\none = kit.plugin:VALUE"
    )
    install(site, "space-one", {"space/one.py": "VALUE = 3"})
    for name in ("hooked", "hidden", "stranger"):
        install(site, name, {f"{name}/__init__.py": "", f"{name}/late.py": "VALUE = 4"})
    extra = {
        "hooks/hook-kit.plugin.py": HOOK,
        "hooks/hook-stranger.py": "1 / 0",
        "extra/by_hook.txt": "",
        "extra/server.key": "",
    }
    for name, text in {**own, **extra, "app.py": APP, "logo.png": "", "shop/late.py": "LOGO = 'logo.png'"}.items():
        project.write(name, text.replace("extra/by", f"{project.root}/extra/by"))
    project.settings(SETTINGS)
    project.log = project.cli("build", "--", *FLAGS).output
    project.bundle = project.root / "dist/app"
    return project


def frozen(bundle, *attempts):
    return results(clean_room(bundle, "app", json.dumps(attempts)).stdout)[1:]


def values(bundle, *expressions):
    lines = frozen(bundle, *(("eval", text) for text in expressions))
    return [line.removeprefix(f"eval {text} ") for line, text in zip(lines, expressions, strict=True)]


@pytest.mark.parametrize("seed", range(3))
def test_reading_listing_and_importing_at_random_go_as_in_the_installed_project(built, seed):
    chance = random.Random(seed)
    data = [name for name in built.files if not name.endswith(".py")] + ["shop/absent.json", "kit/absent.json"]
    folders = sorted({"shop/absent", *(name.rpartition("/")[0] for name in built.files)})
    modules = [name.removesuffix(".py").replace("/", ".") for name in built.files if "/m" in name] + ["shop.absent"]
    subjects = dict.fromkeys(["read", "resource", "size"], data) | dict.fromkeys(["import", "spec"], modules)
    subjects |= dict.fromkeys(["list", "glob", "rglob", "walk", "modules"], folders) | {
        "exists": [*built.files, *folders]
    }
    attempts = [(way, chance.choice(subjects[way])) for way in chance.choices(sorted(subjects), k=300)]
    plain = results(built.python("app.py", json.dumps(attempts)).stdout)[1:]
    assert frozen(built.bundle, *attempts) == plain
    assert len(plain) == 300 and sum(line.endswith("Error") for line in plain) < 40


def test_no_file_function_is_patched(built):
    functions = ["open", "os.stat", "os.scandir", "os.listdir", "sqlite3.connect", "os.system", "os.execv"]
    assert set(values(built.bundle, *(f"type({name}).__name__" for name in functions))) == {
        "builtin_function_or_method"
    }
    assert values(built.bundle, "[name for name in sys.modules if name.startswith('pyi')]") == ["[]"]


def test_site_pth_files_entry_points_and_namespaces_work_as_installed(built):
    expected = {
        "os.environ['BY_PTH'], importlib.import_module('extra').VALUE": "('yes', 2)",
        "[path for path in sys.path if not path.startswith(sys._MEIPASS)]": "[]",
        "site.getsitepackages() == [sysconfig.get_path('purelib')] == [sys._MEIPASS]": "True",
        "site.ENABLE_USER_SITE": "False",
        "[each.load() for each in importlib.metadata.entry_points(group='kit.plugins')]": "[1]",
        "importlib.import_module('space.one').VALUE, importlib.metadata.version('space-one')": "(3, '1.0')",
        "os.path.isfile(os.__file__), os.__file__.startswith(sysconfig.get_path('stdlib'))": "(True, True)",
        "importlib.util.find_spec('stranger'), os.environ.get('LD_LIBRARY_PATH')": "(None, None)",
        "at.__code__.co_filename == __file__, callable(exit)": "(True, True)",
    }
    assert values(built.bundle, *expected) == list(expected.values())


def test_the_authors_hooks_and_flags_keep_their_effect(built):
    assert frozen(built.bundle, ("import", "hooked.late"), ("import", "hidden.late")) == [
        "import hooked.late 4",
        "import hidden.late 4",
    ]
    assert (built.bundle / "_internal/by_hook.txt").exists() and (built.bundle / "_internal/server.key").exists()


def test_bytecode_is_unchecked_and_neither_it_nor_a_stand_in_tells_of_the_author(built):
    files = snapshot(built.bundle / "_internal")
    compiled = {name: content for name, content in files.items() if name.endswith(".pyc")}
    assert {content[4:8] for content in compiled.values()} == {b"\1\0\0\0"}
    assert any(name.startswith("kit/__pycache__/__init__.") for name in compiled)
    assert not [name for name, content in files.items() if bytes(built.root.parent) in content]
    assert not [name for name, content in files.items() if name.startswith("shop") and b"private comment" in content]
    module = next(name for name in built.files if name.startswith("shop") and "/m" in name)
    with pytest.raises(SyntaxError, match=r"the_text_of_shop_.*_which_this_app_lacks"):
        compile(files[module], module, "exec")


def test_the_build_names_what_no_run_used_and_what_the_code_spells(built):
    assert "which no run used: " in built.log and "shop/late.py" in built.log
    assert "the app's code names logo.png" in built.log


def test_it_uses_its_own_libraries_in_a_folder_with_a_colon(built, tmp_path):
    moved = shutil.copytree(built.bundle, tmp_path / "10:30", symlinks=True)
    mapped = "[line.split()[-1] for line in open('/proc/self/maps') if 'libsqlite3' in line][0]"
    attempts = json.dumps([("eval", mapped), ("eval", "os.environ['LD_LIBRARY_PATH']")])
    lines = results(finished([moved / "app", attempts], env={"HOME": tmp_path, "LD_LIBRARY_PATH": "/mine"}).stdout)
    assert f" {moved}/_internal/" in lines[1] and lines[2].endswith(" /mine")


def test_a_onefile_app_and_its_workers_need_nothing_of_the_machine_even_when_optimised(tmp_path):
    need("bwrap")
    project = Project(tmp_path)
    project.write("shop/__init__.py", WORKERS_CODE)
    project.write("shop/empty/.keep", "").unlink()
    project.write("app.py", "import shop\nif __name__ == '__main__':\n    shop.main()")
    assert results(project.cli("trace", "app.py").stdout) == ["[[]]"]
    project.freeze("--onefile", "--optimize", "1", "app.py", FREEZE_OPS_PRUNE="dependencies")
    assert results(clean_room(tmp_path / "dist", "app").stdout) == ["[[(8,)]]"]


def test_all_that_a_traced_process_has_patched_can_be_pickled(tmp_path):
    code = """
import builtins, importlib, io, os, pickle, shutil, sys
for number in range(60):
    open(f"data/{number}").close()
modules = (builtins, importlib, io, os, os.path, shutil)
functions = [each for module in modules for name, each in vars(module).items() if callable(each) and name[-1] != "_"]
functions.append(builtins.__import__)
ours = [each for each in functions if "freeze_ops" in repr(getattr(each, "__code__", type(each)))]
print("RESULT", len(ours) > 5, [each for each in ours if pickle.loads(pickle.dumps(each)) is not each])
"""
    project = Project(tmp_path)
    for number in range(60):
        project.write(f"data/{number}", "")
    project.write("app.py", code)
    assert results(project.cli("trace", "app.py").stdout) == ["True []"]
