"""Collecting what lies beside a run's own path: other CPUs' libraries, data folders, and the machine's things."""

import os
import random
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from crowd import install
from support import Project, finished, inventory_of, linux_only, need, shipped_whole, write_evidence

from freeze_ops.binaries import read_elf, read_needed
from freeze_ops.bundling import Entry, Inventory, Kind, check_bundle, included_programs
from freeze_ops.bundling.collectors.cpu_siblings import builds_for_other_cpus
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
        brought = {entry.name for entry in builds_for_other_cpus(None, inventory)}
        assert brought | {f"pkg/{opened}"} == {f"pkg/{name}" for name in family}


def test_a_library_ships_whole_and_so_does_a_folder_that_it_fetched_less_what_is_private(tmp_path, monkeypatch):
    site = Project(tmp_path / "site-packages")
    published = ["pkg/__init__.py", "pkg/swig_avx2.py", "pkg/web/a.js", "pkg/web/credentials.json", "pkg/card.md"]
    install(site.root, "pkg", dict.fromkeys([*published, "pkg/tests/test_it.py"], ""))
    for name in ("pkg/voices/en.bin", "pkg/voices/fr.bin", "pkg/voices/id_rsa", "pkg/login.txt"):
        site.write(name, "")
    finished([need("git"), "init", "--quiet", tmp_path])
    (tmp_path / ".gitignore").write_text("*")
    (site.root / "pkg/web/a.js").chmod(0o600)
    monkeypatch.syspath_prepend(site.root)
    project = Project(tmp_path / "project")
    project.write("app.py", "")
    used = Usage(modules=("pkg",), read=("pkg/voices/en.bin",))
    write_evidence(project.root / "freeze-ops.trace.json", Evidence(used=used))
    shipped = shipped_whole(inventory_of(project.root), site.root / "pkg")
    assert shipped == {*published, "pkg/voices/en.bin", "pkg/voices/fr.bin"}


def test_a_programs_files_are_needed_once_it_is_bundled(settings):
    used = Usage(programs=("file", "git"), machine_files=("/etc/kit.conf", "file: /usr/share/magic", "git: /etc/git"))
    assert needs_of(settings, Evidence(used=used)) == (["file", "git"], ["/etc/kit.conf"], [], [])
    chosen = replace(settings, include_programs=("file",), ignore_warnings=("git",), exclude_files=("/etc/kit.*",))
    assert needs_of(chosen, Evidence(used=used)) == ([], ["/usr/share/magic"], [], [])
    with pytest.raises(SettingsError, match="include-programs has no-such-program"):
        included_programs(replace(settings, include_programs=("no-such-program",)))


@linux_only
def test_the_glibc_error_says_where_a_library_came_from_and_what_needs_it(settings, tmp_path):
    library = shared_libraries.find_library("libstdc++.so.6")
    finished(["cc", "-shared", "-xc", "-", "-Wl,--no-as-needed", "-lstdc++", "-o", tmp_path / "user.so"], input="")
    settings = replace(settings, glibc=(2, 5))
    with pytest.raises(BuildError, match=r"libstdc\+\+.so.6: 2\.\d+, from /\S+ \(.+\); pkg/user.so needs it"):
        check_bundle(settings, None, Inventory(), {"libstdc++.so.6": library, "pkg/user.so": tmp_path / "user.so"})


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
        ("-", ("-", "", [], "")),
        ("-V", ("--version", "", [], "")),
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
