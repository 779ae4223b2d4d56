"""Real builds and freezes on Windows. scripts/test-windows runs them under Wine."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from support import TINY, Project, finished, need, results

from freeze_ops.pack import features_of
from freeze_ops.runtime.systems import SYSTEM

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows, or scripts/test-windows")
THREADS = """
[tool.freeze-ops.extensions.threads]
sources = ["threads.c"]
ldflags = ["/LIBPATH:vendor/lib", "vendor.lib", "vcomp140.lib"]
"""
# An app that uses no torch spares the freeze minutes.
FREEZE = ["--exclude-module=torch", "app.py"]


def build_library(project, name, source, *libraries):
    folder = project.root / "vendor"
    project.write(f"vendor/{name}.c", source)
    finished(["clang-cl", "/nologo", "/MD", "/c", f"{name}.c"], cwd=folder)
    outputs = [f"/out:bin/{name}.dll", f"/implib:lib/{name}.lib"]
    finished(["lld-link", "/DLL", f"{name}.obj", *libraries, *outputs], cwd=folder)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """An op that needs OpenMP's DLL, and a third party's that needs another."""
    project = Project(tmp_path_factory.mktemp("windows"), "windows", CXX=need("clang-cl"))
    for folder in ("vendor/bin", "vendor/lib"):
        (project.root / folder).mkdir(parents=True)
    build_library(project, "inner", "__declspec(dllexport) int inner(void) { return 40; }")
    source = "int inner(void); __declspec(dllexport) int vendor_answer(void) { return inner() + 2; }"
    build_library(project, "vendor", source, "lib/inner.lib")
    project.write(
        "vcomp.def", "LIBRARY VCOMP140.DLL\nEXPORTS\n_vcomp_fork\n_vcomp_set_num_threads\nomp_get_thread_num\n"
    )
    finished(["lld-link", "/machine:x64", "/def:vcomp.def", "/out:vendor/lib/vcomp140.lib"], cwd=project.root)
    project.settings(THREADS)
    return project


@pytest.fixture(scope="module")
def bundle(project, tmp_path_factory):
    project.freeze(*FREEZE)
    return Path(shutil.copytree(project.root / "dist/app", tmp_path_factory.mktemp("customer") / "app"))


def run(bundle, status=0):
    kept = {name: os.environ[name] for name in ("SYSTEMROOT", "TEMP")}
    return finished([bundle / "app.exe"], status, env={**kept, "PATH": ""})


def test_a_frozen_op_has_openmp_and_its_own_dlls(bundle):
    answers, *paths = results(run(bundle).stdout)
    assert answers == "3 42" and len(paths) == 4
    assert all(Path(path).is_relative_to(bundle / "_internal/freeze_ops_pack") for path in paths), paths


def test_inspect_and_verify(project, bundle):
    inspected = project.cli("inspect", bundle).stdout
    assert "Runs on Windows x86-64" in inspected and "glibc" not in inspected
    verified = project.cli("verify", bundle, "--").stdout
    assert "loaded  project:threads" in verified and "RESULT 3 42" in verified and "bubblewrap" not in verified


def test_a_dll_that_the_bundle_has_lost_is_named(project, bundle, tmp_path):
    copy = Path(shutil.copytree(bundle, tmp_path / "app"))
    (copy / "_internal/freeze_ops_pack/lib/inner.dll").unlink()
    assert "inner.dll is missing" in run(copy, status=1).stderr
    assert "inner.dll is missing" in project.cli("verify", copy, status=1).stdout


def test_a_windowed_app(project, bundle):
    project.freeze("--windowed", *FREEZE)
    assert "loaded  project:threads" in project.cli("verify", "dist/app", "--timeout=60", "--").stdout


def test_a_dll_that_cannot_be_found_fails_the_build(project, tmp_path):
    copy = Project(shutil.copytree(project.root, tmp_path / "copy", ignore=shutil.ignore_patterns("dist", "build")))
    (copy.root / "vendor/bin/inner.dll").unlink()
    assert "it needs inner.dll for vendor.dll" in copy.cli("prebuild", status=1, **project.variables).stderr
    copy.settings(THREADS.replace("extensions.threads", "extensions.other"))
    assert "does not define PyInit_other" in copy.cli("prebuild", status=1, **project.variables).stderr


@pytest.mark.parametrize("compiler", ["cl", "clang-cl", "g++"])
def test_each_compiler_builds_and_sees_an_edit_to_a_header(tiny, compiler):
    tiny.variables["CXX"] = need(compiler)
    tiny.write(
        "tiny.c",
        (tiny.root / "tiny.cpp")
        .read_text()
        .replace("nullptr", "NULL")
        .replace("*, PyObject*)", "* a, PyObject* b)")
        .replace("{}}", "{0}}"),
    )
    tiny.settings(TINY.replace("tiny.cpp", "tiny.c") + 'cflags = ["/Iextra"]')
    tiny.write("tiny.h", '#include "extra.h"\n#define BASE 40')
    for number in (5, 6):
        tiny.write("extra/extra.h", f"#define EXTRA {number}")
        tiny.cli("prebuild")
        assert tiny.evaluate("load('tiny').value()") == 40 + number


def test_mingw_builds_cpp_with_openmp_and_refuses_torchs_cpp(tiny):
    tiny.variables["CXX"] = need("g++")
    tiny.write(
        "tiny.h", "#include <omp.h>\n#include <string>\n#define BASE std::stoi(std::to_string(omp_get_num_teams()))"
    )
    tiny.settings(TINY + 'cflags = "/openmp"\nldflags = "/openmp"')
    tiny.cli("prebuild")
    assert {"libgomp-1.dll", "libstdc++-6.dll"} <= set(os.listdir(tiny.pack / "lib"))
    assert tiny.evaluate("load('tiny').value()", PATH="") == 3
    tiny.write("tiny.h", "#include <torch/extension.h>")
    assert "MinGW cannot build 'tiny': tiny.h includes torch/extension.h" in tiny.cli("prebuild", status=1).stderr


def test_the_cpu_is_asked_and_agrees_with_windows():
    assert features_of("x86-64-v2") <= SYSTEM.cpu_features
    assert SYSTEM._reported_features() <= SYSTEM.cpu_features and "aes" in SYSTEM.cpu_features


def test_a_trace_records_what_the_app_read(tmp_path):
    project = Project(tmp_path)
    project.settings("")
    project.write("app.py", "import importlib\nprint('RESULT', importlib.import_module('colors' + 'ys').__name__)")
    assert results(project.cli("trace", "app.py").stdout) == ["colorsys"]
    assert "colorsys" in json.dumps(json.loads((project.root / "freeze-ops.trace.json").read_bytes()))
