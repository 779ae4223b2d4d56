"""All that a run touches is in its bundle: from native code, in the environment, and by way of other programs."""

import json
import os
import random
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from support import CHECKOUT, Project, clean_room, clone_environment, finished, linux_only, need, results

pytestmark = [linux_only, pytest.mark.skipif(sys.version_info < (3, 11), reason="the app uses zlib's wbits")]
EXPECTED = {
    "ways": "[]",
    "data_folder": "index",
    "by_cpu": "1",
    "prefix": "('table', 5, 'from the prefix')",
    "through_site": "['loose', 'loose']",
    "system_library": "9",
    "system_program": "('samples', '8')",
    "found_elsewhere": "('tucked', 'zipped', 'mapped')",
    "children": "['__main__ a', '42', 'b', 'RESULT child', 'tool c', 'True']",
    "hooked": "rewritten",
    "installed": "(True, 'index')",
    "cache_folder": "True",
}
REWRITING = """
import importlib.machinery as machinery, sys
class Loader(machinery.SourceFileLoader):
    def get_code(self, name):
        return compile(self.get_source(name).replace("plain", "rewritten"), self.path, "exec")
class Finder(str):
    def find_spec(self, name, path=None, target=None):
        spec = machinery.PathFinder.find_spec(name, path) if name.startswith(self + ".") else None
        if spec and isinstance(spec.loader, machinery.SourceFileLoader):
            spec.loader = Loader(name, spec.origin)
        return spec
def install(package):
    sys.meta_path.insert(0, Finder(package))
"""
EDITABLE_FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(name, path=None, target=None):
        if name == "mapped":
            return importlib.util.spec_from_file_location(name, {!r})
sys.meta_path.append(Finder)
"""
THEIRS = {
    "theirs/__init__.py": "import sys\ndef main(): print('tool', sys.argv[1])",
    "theirs/config.py": "from pathlib import Path\nhere = Path(__file__).resolve().parent\n"
    "def describe(): return 'site-packages' in here.parts, (here / 'front/index.html').read_text()",
    "theirs/front/index.html": "index",
    "theirs/front/static/logo.svg": "logo",
    "theirs/front/.env": "SECRET",
    "theirs/.data/hidden.bin": "hidden",
    "theirs/front/left.log": "SECRET",
    "theirs-1.dist-info/RECORD": "theirs/front/index.html,,\ntheirs/front/static/logo.svg,,\n",
    "theirs/unread/other.txt": "unread",
    "theirs-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: theirs\nVersion: 1\n",
    "theirs-1.dist-info/entry_points.txt": "[console_scripts]\ntheir-tool = theirs:main\n",
    "loose.txt": "loose",
    "rewriting.py": REWRITING,
}
OWN = {
    "mine/__init__.py": "",
    "mine/job.py": "import sys; print(__name__, sys.argv[1])",
    "mine/by_path.py": "import sys, wave; print(sys.argv[1])",
    "tucked/tucked_away.py": "VALUE = 'tucked'",
    "checked/__init__.py": "def never_called(): from . import second",
    "checked/first.py": "VALUE = 'plain'",
    "checked/second.py": "VALUE = 'plain'",
}


def compile_library(path, value):
    finished(["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=f"int value(void) {{ return {value}; }}")


def make_environment(top):
    python = clone_environment(top / "env", without=("deepspeed", "nuitka", "mypy"))
    (site,) = (top / "env/lib").glob("python*/site-packages")
    packages, prefix = Project(site), Project(top / "env")
    for name, text in THEIRS.items():
        packages.write(name, text)
    mapped = Project(top / "elsewhere/source")
    mapped.write("inner.py", "import pkgutil; VALUE = pkgutil.get_data('mapped', 'value.txt').decode()")
    mapped.write("value.txt", "mapped")
    packages.write("mapping.py", EDITABLE_FINDER.format(str(mapped.write("__init__.py", ""))))
    packages.write("paths.pth", f"{CHECKOUT}\nzipped.zip\nimport mapping\n")
    with zipfile.ZipFile(site / "zipped.zip", "w") as archive:
        archive.writestr("zipped.py", "import sched; VALUE = 'zipped'")
    for value, level in enumerate(["def", "avx2", "avx512", "debug"], 1):
        compile_library(site / f"theirs/libkernel_{level}.so", value)

    prefix.write("share/kit/table.txt", "table")
    prefix.write("bin/their-tool", f"#!{python}\nimport theirs\ntheirs.main()\n").chmod(0o755)
    compile_library(prefix.root / "lib/libprefixed.so", 5)
    program = '#include <stdio.h>\nint main() { puts("from the prefix"); }'
    finished(["cc", "-xc", "-", "-o", prefix.root / "bin/prefixed"], input=program)
    return python


def make_system(folder):
    """A library and a program, each linked to one that PyInstaller leaves to the machine."""
    folder.mkdir()
    compile_library(folder / "libxcb.so.1", 9)
    compile_library(folder / "libGL.so.1", 8)
    library = ["-shared", "-fPIC", "-Wl,-soname,libscanner.so.2", "-l:libxcb.so.1", "-o", "libscanner.so.2"]
    finished(["cc", "-xc", "-", "-L.", *library], input="int value(); int scan() { return value(); }", cwd=folder)
    (folder / "libscanner.so").symlink_to("libscanner.so.2")
    program = '#include <stdio.h>\nint value(); int main() { printf("%d", value()); }'
    finished(["cc", "-xc", "-", "-L.", "-l:libGL.so.1", "-o", "viewer"], input=program, cwd=folder)
    return str(folder)


def make_own_package(project, seed):
    mine = project.root / "mine"
    for name, text in OWN.items():
        project.write(name, text)
    project.write("mine/paths", '#!/bin/sh\necho "$LD_LIBRARY_PATH"').chmod(0o755)
    shutil.move(project.root / "ways.py", mine)
    finished(["cc", "-shared", "-fPIC", "reach.c", "-o", mine / "libreach.so"], cwd=project.root)
    finished(["cc", "-static", "reach.c", "-o", mine / "reach-static"], cwd=project.root)
    finished(["cc", "reach.c", "-o", mine / "reach"], cwd=project.root)
    shutil.copy(mine / "reach", mine / "reach-spawned")

    chance = random.Random(seed)
    paths = {}
    for number, way in enumerate(json.loads(project.python("-c", LIST_WAYS).stdout)):
        folders = [chance.choice(["data", "a b", "déjà", "x.y"]) for _ in range(chance.randrange(3))]
        paths[way] = "/".join([*folders, f"{number}", chance.choice(["table.bin", "words", "n°1.txt", "notes.md"])])
        project.write(f"mine/{paths[way]}", "[file]\n")
    project.write("mine/paths.json", json.dumps(paths))
    assert len(paths) > 30


LIST_WAYS = "import json, mine.ways; print(json.dumps(list(mine.ways.WAYS)))"


def traced_project(top, seed):
    need("gzip")
    python = make_environment(top)
    (top / "home").mkdir()
    system = make_system(top / "system")
    search_path = os.pathsep.join([str(python.parent), system, os.environ["PATH"]])
    project = Project(top / "project", "reaching", python, PATH=search_path, HOME=top / "home", LD_LIBRARY_PATH=system)
    project.settings("")
    make_own_package(project, seed)
    project.trace = project.cli("trace", "app.py", *EXPECTED, "certificates")
    project.settings(
        '[tool.freeze-ops]\ninclude-files = ["mine/paths"]\n'
        + re.search(r"include-programs = \[.*?]", project.trace.stderr)[0]
    )
    project.bundle = project.root / "dist/app"
    return project


def freeze(project, *options):
    return project.freeze("app.py", f"--additional-hooks-dir={CHECKOUT / 'hooks'}", *options).stderr


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    project = traced_project(tmp_path_factory.mktemp("reaching"), seed=0)
    project.log = freeze(project)
    return project


def frozen(app, *names, **variables):
    return results(clean_room(app.bundle, "app", *names, **variables).stdout)


def test_the_trace_leaves_the_results_alone_and_names_only_the_system_program(app):
    assert results(app.trace.stdout)[:-1] == list(EXPECTED.values())
    (warning,) = re.findall("warning: .*", app.trace.stderr)
    assert 'include-programs = ["gzip", "viewer"]' in warning
    assert "could not see" not in app.trace.stderr
    assert "WARNING: freeze-ops" not in app.log


@pytest.mark.parametrize("name", EXPECTED)
def test_in_the_clean_room(app, name):
    assert frozen(app, name) == [EXPECTED[name]]


def test_off_the_traced_path(app):
    variables = {"PAGE": "static/logo.svg", "LEVEL": "avx512", "NUMBER": "10", "CHECKED": "second"}
    found = frozen(app, "data_folder", "by_cpu", "children", "hooked", **variables)
    assert found == ["logo", "3", EXPECTED["children"].replace("42", "70"), "rewritten"]


def test_it_holds_little_else(app):
    names = {path.name for path in app.bundle.rglob("*")}
    assert names.isdisjoint({".env", "left.log", "session.log", "other.txt", "libkernel_debug.so", "libc.so.6"})
    record = (app.root / "freeze-ops.trace.json").read_text()
    assert str(app.root.parent) not in record and "colorsys; print" not in record


def test_it_is_no_general_interpreter(app):
    assert frozen(app, "untraced") == ["[1, 1, 1, 1, 1]"]
    assert "KeyError: '-m'" in clean_room(app.bundle, "app", "-m", "mine.job", "a", status=1).stderr


@pytest.mark.parametrize("users", ["", "/users/libraries"])
def test_a_system_program_gets_the_systems_libraries(app, users):
    variables = {"PATH": os.defpath, "LD_LIBRARY_PATH": users}
    printed = finished([app.bundle / "app", "library_paths"], env=variables).stdout.split()
    assert printed == [users or "none"] * 4 + [*users.split(), "RESULT", "child", users or "none"]


def test_the_certificates_of_another_distribution(app):
    ours = next(filter(os.path.isfile, ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"]))
    assert frozen(app, "certificates") == ["False"]
    assert frozen(app, "certificates", files={"/etc/ssl/ca-bundle.pem": Path(ours).resolve()}) == ["True"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
def test_as_one_file(tmp_path, seed):
    project = traced_project(tmp_path, seed)
    freeze(project, "--onefile")
    assert results(clean_room(project.root / "dist", "app", *EXPECTED).stdout) == list(EXPECTED.values())
