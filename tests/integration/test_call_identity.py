"""A traced call gets the binary that torch would have built for it, or an error."""

import json
import os
import time

import pytest
from support import from_pack, linux_only, results, slow_after

pytestmark = linux_only

START = """
import os, subprocess, sys, tempfile
from pathlib import Path
from torch.utils.cpp_extension import load
here = Path(__file__).resolve().parent
text = f"#define BASE {sys.argv[1]}\\n"
def run(source="tiny.cpp", **options):
    print("RESULT", load("tiny", [str(here / source)], **options).value())
"""
# tiny.h, and what the app does.
WAYS_TO_WRITE = {
    "above": ('#include "sub/../gen/v.def"', "(here / 'gen/v.def').write_text(text); run()"),
    "isystem": (
        "#include <v.def>",
        "(here / 'gen/v.def').write_text(text); run(extra_cflags=['-isystem', str(here / 'gen')])",
    ),
    "if_changed": (
        '#include "gen/v.def"',
        "if (here / 'gen/v.def').read_text() != text: (here / 'gen/v.def').write_text(text)\nrun()",
    ),
    "by_another_program_with_an_old_date": (
        "#include <v.def>",
        "subprocess.run(['/bin/sh', '-c', 'echo \"$1\" > $0; /bin/touch -d 2001-01-01 $0', here / 'gen/v.def', text])\n"
        "run(extra_include_paths=[str(here / 'gen')])",
    ),
    "forced": ("", "(here / 'gen/v.def').write_text(text); run(extra_cflags=['-include', str(here / 'gen/v.def')])"),
}


def values(project, *numbers):
    return [results(from_pack(project, "app.py", arguments=[str(number)]).stdout) for number in numbers]


@pytest.mark.parametrize("way", WAYS_TO_WRITE)
@pytest.mark.slow
def test_calls_that_differ_in_a_header_that_the_app_writes(tiny, way):
    header, code = WAYS_TO_WRITE[way]
    for name, text in {"tiny.h": header, "gen/v.def": "#define BASE 10\n", "sub/x": "", "app.py": START + code}.items():
        tiny.write(name, text)
    for number in ("10", "20"):
        tiny.cli("trace", "app.py", number)
    tiny.write("tiny.cpp", (tiny.root / "tiny.cpp").read_text().replace("EXTRA 2", "EXTRA 3"))  # needs no new trace
    tiny.settings("")
    tiny.cli("prebuild")
    assert values(tiny, 10, 20) == [["13"], ["23"]]
    assert "the text of gen/v.def is not" in from_pack(tiny, "app.py", arguments=["30"], status=1).stderr


def test_a_header_that_changes_after_the_build_is_refused(tiny):
    tiny.settings("")
    os.utime(tiny.root / "tiny.cpp", (time.time() + 9999,) * 2)
    tiny.write("app.py", START + "run()")
    tiny.cli("trace", "app.py", "0")
    assert "PyInit" not in (tiny.root / "freeze-ops.trace.json").read_text(), (
        "a source from the future is not generated"
    )
    tiny.cli("prebuild")
    tiny.write("tiny.h", "#define BASE 1")
    assert "tiny.h is not the text that was compiled" in from_pack(tiny, "app.py", arguments=["0"], status=1).stderr


def test_a_temporary_folder_counts_by_what_was_read(tiny, tmp_path):
    tiny.settings("")
    tiny.write("tiny.h", "#include <a/b/c/d/v.def>")
    code = "top = Path(tempfile.mkdtemp()); (top / 'a/b/c/d').mkdir(parents=True)\n"
    code += "(top / 'a/b/c/d/v.def').write_text(text); (top / 'unread.h').write_text(str(top))\n"
    tiny.write("app.py", START + code + "run(extra_include_paths=[str(top)])")
    tiny.cli("trace", "app.py", "10")
    tiny.cli("prebuild")
    assert values(tiny, 10) == [["12"]]


FLAGS = [r"""-DA='"{prefix}/{brace}"' """, r"""-DB='"$$5 $unset."' """, r'''-DC="\"\$$x\""''']


def test_flags_give_the_text_that_torch_gives(tiny):
    tiny.settings("")
    tiny.write("tiny.h", "#define BASE 0\n#undef __FILE__\n#define __FILE__ A B C")
    tiny.write("app.py", START + f"print('RESULT', load('tiny', [str(here / 'tiny.cpp')], {FLAGS!r}).source())")
    expected = results(tiny.python("app.py", "0", TORCH_EXTENSIONS_DIR=tiny.root / "jit").stdout)
    assert expected == ["{prefix}/{brace}$5 .$x"] == results(tiny.cli("trace", "app.py", "0").stdout)
    tiny.cli("prebuild")
    assert values(tiny, 0) == [expected]


def test_a_flag_that_the_shell_expands_is_refused_and_a_path_in_a_macro_is_warned_of(tiny):
    tiny.settings("")
    tiny.write("app.py", START + "run(extra_cflags=[sys.argv[2].format(here)])")
    refused = tiny.cli("trace", "app.py", "0", "-DEXTRA=$$WIDTH", status=1, WIDTH=7)
    assert "RESULT 47" in refused.stdout and "its flags need a shell" in refused.stderr
    assert "compiles a path of this machine" in tiny.cli("trace", "app.py", "0", r"-DDATA=\"{}/data\"").stderr
    assert "compiles a path of this machine" in tiny.cli("prebuild").stderr


LATE_LOADS = {
    "after_main": "import threading, time; threading.Thread(target=lambda: (time.sleep(1), run())).start()",
    "atexit": "import atexit; atexit.register(run)",
    "daemon": "import time\nif os.fork(): os._exit(0)\nos.setsid(); time.sleep(1); run()",
    "no_stderr": "os.close(2); mine = open(here / 'mine', 'w'); run()",
}


@pytest.mark.parametrize("when", slow_after(1, LATE_LOADS))
def test_a_late_load_is_recorded(tiny, when):
    tiny.write("tiny.h", f"#define BASE {len(when)} // {tiny.root}")
    tiny.write("mine", "")
    tiny.write("app.py", START + LATE_LOADS[when])
    assert results(tiny.cli("trace", "app.py", "0").stdout) == [str(len(when) + 2)]
    assert len(json.loads((tiny.root / "freeze-ops.trace.json").read_text())["loads"]) == 1
    assert not (tiny.root / "mine").read_text()


def test_our_own_load_compiles_as_python_exits(cold):
    code = "import atexit, freeze_ops; atexit.register(lambda: print('RESULT', freeze_ops.load('tiny').value()))"
    assert results(cold.python("-c", code).stdout) == ["42"]
