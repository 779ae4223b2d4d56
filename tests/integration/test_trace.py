"""`freeze-ops trace`, and the torch adapter answering from a pack. test_frozen_app.py has these frozen."""

import json
import re
import shutil
import sys
import textwrap

import pytest
from support import FIXTURES, HAZARD_RESULTS, finished, from_pack, hazard_project, posix_only, results, slow_after

pytestmark = posix_only
LOAD = "from torch.utils.cpp_extension import load\n"


def record(project):
    return json.loads((project.root / "freeze-ops.trace.json").read_text())


@pytest.mark.slow
def test_a_record_works_in_another_checkout_and_venv(tmp_path):
    first, second = hazard_project(tmp_path / "first"), hazard_project(tmp_path / "second")
    assert results(first.cli("trace", "hazards.py", "main").stdout) == HAZARD_RESULTS
    text = (first.root / "freeze-ops.trace.json").read_text()
    assert str(tmp_path) not in text and sys.prefix not in text
    shutil.rmtree(tmp_path / "first")
    second.write("freeze-ops.trace.json", text)
    assert not second.compiles()
    output = from_pack(second, "hazards.py", arguments=["main"]).stdout
    assert results(output) == HAZARD_RESULTS and output.count(f"FILE {second.pack}") == 5

    second.write("csrc/tiny.h", "#define BASE 0")  # an edit needs no new trace
    second.cli("prebuild")
    assert "same_name [5, 6, 3, 4, 5]" in results(from_pack(second, "hazards.py", arguments=["main"]).stdout)


def test_children_modules_further_runs_and_a_failing_app(tiny):
    tiny.settings("")
    tiny.write("child.py", LOAD + "import sys; load(sys.argv[1], ['tiny.cpp'])")
    tiny.write(
        "parent.py",
        "import os, subprocess, sys\nprint(sys.argv[1:])\n"
        "subprocess.run([sys.executable, 'child.py', 'a'], env={'PATH': os.environ['PATH']})",
    )
    assert "['--fresh', '--', '-m']" in tiny.cli("trace", "-m", "parent", "--fresh", "--", "-m").stdout
    tiny.write("bad.cpp", "not C++")
    tiny.write("failing.py", LOAD + "load('b', ['tiny.cpp']); load('uncaught', ['bad.cpp'])")
    assert "ended with status 1. What it loaded until then is kept" in tiny.cli("trace", "failing.py", status=1).stderr
    assert [load["name"] for load in record(tiny)["loads"]] == ["a", "b"]
    tiny.cli("trace", "--fresh", "child.py", "c")
    assert [load["name"] for load in record(tiny)["loads"]] == ["c"]


def test_one_file_rewritten_between_loads(tiny):
    tiny.settings("")
    tiny.write(
        "gen.py",
        LOAD + "for extra in (1, 2):\n"
        "    open('made.cpp', 'w').write(f'#define EXTRA {extra}\\n' + open('tiny.cpp').read())\n"
        "    print('RESULT', load('gen', ['made.cpp']).value())",
    )
    assert results(tiny.cli("trace", "gen.py").stdout) == ["41", "42"]
    tiny.cli("prebuild")
    assert results(from_pack(tiny, "gen.py").stdout) == ["41", "42"]


CALLS = {
    "library folders": (
        """
        for number in (1, 2):
            flags = [f"-L{HERE}/lib{number}", "-lhelper"]
            say(load("one", f"{HERE}/tiny.cpp", ["-include", f"{HERE}/helper.h"], extra_ldflags=flags))
        """,
        ["41", "42"],
    ),
    "a header rewritten beside its source": (
        """
        for base in (10, 20):
            Path(HERE, "tiny.h").write_text(f"#define BASE {base}")
            say(load("one", f"{HERE}/tiny.cpp"))
        """,
        ["12", "22"],
    ),
    "a generated header among others": (
        """
        for extra in (1, 2):
            Path(HERE, "include/config.h").write_text(f"#define EXTRA {extra}")
            say(load("one", f"{HERE}/deep.cpp", extra_include_paths=[f"{HERE}/include", sys.prefix + "/include"]))
        """,
        ["41", "42"],
    ),
    "a generated source that looks upwards": (
        """
        Path(HERE, "include/made.cpp").write_text('#include "../tiny.cpp"')
        say(load("one", f"{HERE}/include/made.cpp"))
        """,
        ["42"],
    ),
    "other ways to ask and to open": (
        """
        assert int(os.popen("c++ -dumpversion").read().split(".")[0]) > 4
        assert ext.get_compiler_abi_compatibility_and_version("c++")[0]
        load("one", f"{HERE}/tiny.cpp")
        say(ext._import_module_from_library("one", ext._get_build_directory("one", False), True))
        """,
        ["42"],
    ),
}
PRELUDE = """
import os, sys
from pathlib import Path
from torch.utils import cpp_extension as ext
HERE, load, say = os.path.dirname(__file__), ext.load, lambda op: print("RESULT", op.value())
"""


@pytest.mark.parametrize("kind", slow_after(1, CALLS))
def test_each_call_gets_its_own_binary(tiny, kind):
    tiny.settings("")
    tiny.write("helper.h", "int helper();\n#define EXTRA helper()")
    tiny.write("deep.cpp", "#include <config.h>\n#include <a/b/c/d.h>")
    tiny.write("include/a/b/c/d.h", '#include "../../../../tiny.cpp"')
    for number in (1, 2):
        source = tiny.write(f"lib{number}/helper.cpp", f"int helper() {{ return {number}; }}")
        finished(["c++", "-fPIC", "-c", source, "-o", source.with_name("helper.o")])
        finished(["ar", "rcs", source.with_name("libhelper.a"), source.with_name("helper.o")])
    code, expected = CALLS[kind]
    tiny.write("calls.py", PRELUDE + textwrap.dedent(code))
    assert results(tiny.cli("trace", "calls.py").stdout) == expected
    tiny.cli("prebuild")
    assert results(from_pack(tiny, "calls.py").stdout) == expected


def test_calls_that_a_bundle_could_not_tell_apart_are_refused(tiny):
    for name in "ab":
        shutil.copytree(FIXTURES / "tiny", tiny.root / name)
    tiny.write("calls.py", PRELUDE + "for name in 'ab': os.chdir(f'{HERE}/{name}'); load('one', 'tiny.cpp')")
    assert "could not tell apart" in tiny.cli("trace", "calls.py", status=1).stderr


def test_what_only_torch_can_build_is_not_recorded_as_failing(tiny):
    tiny.write("calls.py", PRELUDE + "say(load('shell', f'{HERE}/tiny.cpp', ['-DEXTRA=`echo 9`']))")
    output = tiny.cli("trace", "calls.py", status=1)
    assert results(output.stdout) == ["49"] and "torch builds 'shell', and freeze-ops cannot" in output.stderr
    assert '"loads"' not in (tiny.root / "freeze-ops.trace.json").read_text()


def test_torchs_own_signatures_and_argument_errors(tiny):
    tiny.cli("prebuild")
    tiny.write(
        "errors.py",
        "import inspect\nfrom torch.utils import cpp_extension as ext\n"
        "for f in (ext.load, ext.load_inline, ext._jit_compile): print('RESULT', inspect.signature(f))\n"
        "for call in (lambda: ext.load('a'), lambda: ext.load('a', 'a.cpp', is_standalone=True),\n"
        "             lambda: ext.load_inline('a', '', functions=3)):\n"
        "    try: call()\n"
        "    except Exception as error: print('RESULT', repr(error))",
    )
    plain = results(tiny.python("errors.py").stdout)
    assert results(from_pack(tiny, "errors.py").stdout) == plain and len(plain) == 6


def test_a_standalone_program_is_refused(tiny):
    tiny.write("main.cpp", "int main() {}")
    tiny.write("program.py", LOAD + "print(load('program', 'main.cpp', is_standalone=True, is_python_module=False))")
    assert "is_standalone" in tiny.cli("trace", "program.py", status=1).stderr
    assert re.search("'program' is built with is_standalone.*exclude", tiny.cli("prebuild", status=1).stderr, re.S)
    tiny.cli("prebuild", "--exclude", "program")


def test_the_environments_own_sitecustomize_still_runs(tiny):
    tiny.write("site/sitecustomize.py", "print('RESULT theirs')")
    assert "theirs" in results(tiny.cli("trace", "app.py", PYTHONPATH=tiny.root / "site").stdout)
    assert record(tiny)["ops"] == ["tiny"]


@pytest.mark.parametrize("arguments", [[], ["-m"], ["absent.py"]])
def test_wrong_usage(tiny, arguments):
    assert tiny.cli("trace", *arguments, status=2).stderr.startswith("error: ")


def test_deepspeeds_ops_and_a_builder_of_the_apps_own(tiny):
    pytest.importorskip("deepspeed")
    tiny.settings("")
    tiny.write(
        "builders.py",
        "import os\nfrom deepspeed.ops.op_builder import CPUAdamBuilder\n"
        "class Mine(CPUAdamBuilder):\n"
        "    NAME = 'mine'\n"
        "    def sources(self): return [os.path.join(os.path.dirname(__file__), 'tiny.cpp')]\n"
        "print('RESULT', Mine().load().value())\nprint('FILE', CPUAdamBuilder().load().__file__)",
    )
    assert results(tiny.cli("trace", "builders.py").stdout) == ["42"]
    assert record(tiny)["ops"] == ["deepspeed:cpu_adam"] and not tiny.compiles()
    output = from_pack(tiny, "builders.py").stdout
    assert results(output) == ["42"] and f"FILE {tiny.pack}" in output
