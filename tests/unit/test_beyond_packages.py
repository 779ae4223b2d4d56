"""The passes for what lies beside a run's own path: other CPUs' libraries, data folders, and the machine's things."""

import os
import random
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from crowd import install
from freeze_ops.bundling.cpu_siblings import add_builds_for_other_cpus
from freeze_ops.bundling.environment import included_programs
from support import Project, finished, linux_only, need

from freeze_ops.binaries import read_elf, read_needed
from freeze_ops.bundling import Entry, Inventory, Kind, Plan, check_bundle, data_folders, warn_of_modules_lacked
from freeze_ops.bundling.needs import needs_of
from freeze_ops.config import load_settings
from freeze_ops.errors import BuildError, SettingsError
from freeze_ops.record import Evidence, Usage
from freeze_ops.runtime import commands
from freeze_ops.toolchain import shared_libraries

MKL = ["libmkl_def.so.2", "libmkl_mc3.so.2", "libmkl_avx2.so.2", "libmkl_avx512.so.2", "libmkl_avx10.so.2"]
VML = ["libmkl_vml_def.so.2", "libmkl_vml_cmpt.so.2", "libmkl_vml_avx2.so.2"]
GGML = ["libggml-cpu-x64.so", "libggml-cpu-sse42.so", "libggml-cpu-haswell.so", "libggml-cpu-zen4.so"]
FOLDERS = ["x86-64-v2/libfast.so", "x86-64-v3/libfast.so"]
LONERS = ["libmkl_core.so.2", "libmkl_scalapack_lp64.so.2", "libthing_default.so", "libthing_generic.so"]


@pytest.fixture
def settings(tmp_path):
    Project(tmp_path).settings("")
    return load_settings(tmp_path)


@pytest.mark.parametrize("family", [MKL, VML, GGML, FOLDERS, *([name] for name in LONERS)], ids=lambda names: names[0])
def test_a_library_that_is_chosen_by_the_cpu_brings_its_family(tmp_path, family):
    for name in (*MKL, *VML, *GGML, *FOLDERS, *LONERS):
        Project(tmp_path).write(name, "")
    for opened in family:
        inventory = Inventory()
        inventory.add(Entry(Kind.OPENED_LIBRARY, f"pkg/{opened}", "", tmp_path / opened))
        add_builds_for_other_cpus(inventory)
        assert set(inventory.files) == {f"pkg/{name}" for name in family}


def test_so_does_a_module(tmp_path):
    for name in ("swig.py", "swig_avx2.py", "_swig_avx2.cpython-311-x86_64-linux-gnu.so", "generic.py", "other.py"):
        Project(tmp_path).write(name, "")
    inventory = Inventory()
    inventory.add_all(Entry(Kind.MODULE, f"pkg.{name}", "", tmp_path / f"{name}.py") for name in ("swig", "generic"))
    add_builds_for_other_cpus(inventory)
    assert set(inventory.modules) == {"pkg.swig", "pkg.swig_avx2", "pkg.generic"}


@pytest.mark.parametrize(
    ("limit", "rest"), [(100, {"web/page/b.js", "web/big.bin"}), (20, {"web/page/b.js"}), (1, set())]
)
def test_the_widest_data_folder_that_is_within_the_limit(tmp_path, monkeypatch, limit, rest):
    files = {"__init__.py": "", "top.txt": "", "web/page/a.js": "a", "web/page/b.js": "b", "web/big.bin": "x" * 50}
    for name, text in {**files, "web/page/id_rsa": "", "web/page/kernel.cu": ""}.items():
        Project(tmp_path).write(f"pkg/{name}", text)
    monkeypatch.setattr(data_folders, "_MOST_BYTES", limit)
    inventory, notes = Inventory(), []
    inventory.add(Entry(Kind.FILE, "pkg/web/page/a.js", "", tmp_path / "pkg/web/page/a.js"))
    locator, reporter = SimpleNamespace(is_installed=bool), SimpleNamespace(note=notes.append)
    data_folders.add_rest_of_data_folders(inventory, Usage(read=("pkg/web/page/a.js",)), locator, reporter)
    assert set(inventory.files) == {f"pkg/{name}" for name in ("web/page/a.js", *rest)}
    assert len(notes) == 2 - len(rest)


def test_an_installed_file_is_private_by_its_name_and_not_by_its_mode(tmp_path, monkeypatch):
    site = tmp_path / "site-packages"
    names = ["pkg/web/a.js", "pkg/web/b.js", "pkg/web/credentials.json"]
    install(site, "pkg", dict.fromkeys(["pkg/__init__.py", *names], ""))
    finished([need("git"), "init", "--quiet", tmp_path])
    (tmp_path / ".gitignore").write_text("*")
    (site / names[1]).chmod(0o600)
    monkeypatch.syspath_prepend(site)
    inventory = Inventory()
    inventory.add(Entry(Kind.FILE, names[0], "", site / names[0]))
    data_folders.add_rest_of_data_folders(inventory, Usage(read=(names[0],)), SimpleNamespace(is_installed=bool), None)
    assert sorted(inventory.files) == names[:2]


def test_a_programs_files_are_needed_once_it_is_bundled(settings):
    used = Usage(programs=("file", "git"), machine_files=("/etc/kit.conf", "file: /usr/share/magic", "git: /etc/git"))
    assert needs_of(settings, Evidence(used=used)) == (["file", "git"], ["/etc/kit.conf"], [], [])
    chosen = replace(settings, include_programs=("file",), ignore_warnings=("git",), exclude_files=("/etc/kit.*",))
    assert needs_of(chosen, Evidence(used=used)) == ([], ["/usr/share/magic"], [], [])
    with pytest.raises(SettingsError, match="include-programs has no-such-program"):
        included_programs(replace(settings, include_programs=("no-such-program",)))


def test_a_traced_module_that_the_freezer_left_out_is_named(settings, tmp_path):
    plan, warnings = Plan(settings, [], tmp_path), []
    plan.inventory.add_all(Entry(Kind.MODULE, name, "", Path(__file__)) for name in ("kept", "lost", "json"))
    warn_of_modules_lacked(plan, {"kept"}, SimpleNamespace(warn=warnings.append))
    assert len(warnings) == 1 and "lacks the modules lost, which" in warnings[0]


@linux_only
def test_the_glibc_error_says_where_a_library_came_from_and_what_needs_it(settings, tmp_path):
    library = shared_libraries.find_library("libstdc++.so.6")
    finished(["cc", "-shared", "-xc", "-", "-Wl,--no-as-needed", "-lstdc++", "-o", tmp_path / "user.so"], input="")
    plan = Plan(replace(settings, glibc=(2, 5)), [], tmp_path)
    with pytest.raises(BuildError, match=r"libstdc\+\+.so.6: 2\.\d+, from /\S+ \(.+\); pkg/user.so needs it"):
        check_bundle(plan, {"libstdc++.so.6": library, "pkg/user.so": tmp_path / "user.so"})


@linux_only
def test_the_quick_reader_of_libraries_agrees_with_pyelftools():
    libraries = sorted(shared_libraries.system_libraries().values())
    for path in (*random.Random(0).sample(libraries, 12), Path(need("sh")), Path(sys.executable)):
        assert read_needed(path) == list(read_elf(path).needed)
    assert read_needed(Path(__file__)) is None and read_needed(Path(os.devnull)) is None


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("-u -X dev -Wignore -m pkg.job -c 1", ("-m", "pkg.job", ["-c", "1"], "u")),
        ("-Bmjob", ("-m", "job", [], "B")),
        ("-uc text -m", ("-c", "text", ["-m"], "u")),
        ("-I job.py --flag", ("script", "job.py", ["--flag"], "I")),
        ("--help", None),
        ("-", None),
        ("-u", None),
    ],
)
def test_pythons_command_line(words, expected):
    assert commands.parse(words.split()) == expected


def test_only_a_texts_numbers_and_folders_may_differ():
    top, other = os.path.abspath("top"), os.path.abspath("other")
    digest = commands.digest_of(f"main(3, '{top}/x1')", [top])
    assert commands.digest_of(f"main(4711, '{other}/x1')", [other]) == digest
    for text in (f"main(3, '{top}/x2')", f"main(3+3, '{top}/x1')", f"main(3, '{top}/x1');"):
        assert commands.digest_of(text, [top]) != digest
