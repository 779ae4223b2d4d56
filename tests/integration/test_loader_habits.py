"""What packages do around torch's loader works from a pack, and `trace` says what cannot."""

import shutil

import pytest
from support import FIXTURES, Project, finished, from_pack, linux_only, results

pytestmark = linux_only


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    top = tmp_path_factory.mktemp("habits")
    project = Project(top / "project", "tiny", HOME=Project(top / "home").root)
    shutil.copy(FIXTURES / "habits/habits.py", project.root)
    project.settings("")
    include = Project(top / "conda/include").root
    project.plain = results(project.python("habits.py", MACHINE_INCLUDE=include).stdout)
    project.trace = project.cli("trace", "habits.py", MACHINE_INCLUDE=include)
    project.cli("prebuild")
    shutil.rmtree(top / "home")
    return project


def test_a_trace_after_a_plain_run_gives_its_results(traced):
    assert results(traced.trace.stdout) == traced.plain
    assert traced.plain[3:] == ["[0, 1]", "True", "9", "42", "42", "104"]
    assert "warning" not in traced.trace.stderr


def test_so_does_the_pack_with_no_tools_and_no_home(traced):
    assert results(from_pack(traced, "habits.py", HOME="/dev/null").stdout) == traced.plain


def test_a_refusal_says_what_differs(traced):
    assert "recorded with -DEXTRA=64, called with -DEXTRA=128" in from_pack(traced, "habits.py", WIDTH=128).stdout


def test_binaries_that_a_customer_will_not_have_are_warned_of_until_silenced(tmp_path):
    project = Project(tmp_path / "project", HOME=tmp_path / "home")
    left = Project(tmp_path / "home").write(".cache/left.c", "int one;")
    finished(["cc", "-shared", left, "-o", left.with_suffix(".so")])
    project.write("cached/__init__.py", "import ctypes, os\nctypes.CDLL(os.path.expanduser('~/.cache/left.so'))")
    project.write("compiles/one.c", "int one;")
    project.write(
        "compiles/__init__.py",
        "import ctypes, os, subprocess, tempfile\nmade = tempfile.mkdtemp() + '/made.so'\n"
        "subprocess.check_call(['gcc', '-shared', os.path.dirname(__file__) + '/one.c', '-o', made])\n"
        "ctypes.CDLL(made)",
    )
    project.write("app.py", "import cached, compiles")
    project.settings("")
    warnings = project.cli("trace", "app.py").stderr
    assert "compiles" not in warnings
    warnings += project.cli("trace", "app.py", FREEZE_OPS_WATCH_SYSTEM_CALLS="false").stderr
    assert f"cached opened {left.with_suffix('.so')}, which an earlier run left there" in warnings
    assert f"compiles runs the compiler itself, on {project.root}/compiles/one.c" in warnings
    project.settings('[tool.freeze-ops]\nignore-warnings = ["cached", "compiles"]')
    assert "warning" not in project.cli("trace", "app.py").stderr


def test_flags_chosen_by_this_cpu_are_warned_of_until_each_level_is_traced(tiny):
    tiny.settings('[tool.freeze-ops]\ncpu = ["v2", "v3"]')
    tiny.write(
        "chooses.py",
        "import torch\nfrom torch.utils.cpp_extension import load\n"
        "is_plain = torch.backends.cpu.get_cpu_capability() in ('DEFAULT', 'NO AVX')\n"
        "print('RESULT', load('chosen', ['tiny.cpp'], [] if is_plain else ['-mavx2']).simd())",
    )
    first = tiny.cli("trace", "chooses.py", ATEN_CPU_CAPABILITY="avx2")
    if results(first.stdout) != ["avx2"]:
        pytest.skip("needs a CPU with AVX2")
    assert "trace again with ATEN_CPU_CAPABILITY=default" in first.stderr
    tiny.cli("trace", "chooses.py", ATEN_CPU_CAPABILITY="default")
    assert "warning" not in tiny.cli("trace", "chooses.py", ATEN_CPU_CAPABILITY="avx2").stderr


@linux_only
def test_a_package_that_looks_for_nvcc_in_torchs_toolkit_finds_it_when_that_is_gone(tiny, tmp_path):
    nvcc = Project(tmp_path).write("cuda/bin/nvcc", "")
    code = "import os\nfrom torch.utils.cpp_extension import _find_cuda_home, load\n"
    code += (
        "assert os.path.isfile(_find_cuda_home() + '/bin/nvcc')\nprint('RESULT', load('splat', ['tiny.cpp']).value())"
    )
    tiny.write("app.py", code)
    tiny.cli("trace", "app.py", CUDA_HOME=tmp_path / "cuda")
    tiny.cli("prebuild")
    nvcc.unlink()
    assert results(from_pack(tiny, "app.py", CUDA_HOME=tmp_path / "cuda").stdout) == ["42"]
