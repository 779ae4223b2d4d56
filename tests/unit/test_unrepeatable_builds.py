"""What `trace` says and keeps of a package's own build, where no op can stand for it."""

import pytest
from support import linux_only, read_evidence

pytestmark = linux_only

BAD_BUILD = """
import ctypes, os, subprocess, tempfile, time
folder = tempfile.mkdtemp()
def write(name, text):
    with open(f"{folder}/{name}", "w") as file:
        file.write(text)
def run(line):
    subprocess.run(line, shell=True, cwd=folder, check=True)
write("a.c", "int value(void) { return 5; }")
%s
assert ctypes.CDLL(f"{folder}/a.so").value() == 5
"""
BAD_BUILDS = {
    "it has a linker script": """
write("map", "{ global: value; };")
run("cc -shared a.c -Wl,--version-script=map -o a.so")""",
    "its flags hold the time": 'run(f"cc -shared -DBUILT={int(time.time())} a.c -o a.so")',
    "the code of b.c holds a path under": """
write("b.c", f'char *p = "{folder}/x";')
run("cc -shared a.c b.c -o a.so")""",
    "compiles the date or the time into a": 'write("b.c", "char *t = __TIME__;"); run("cc -shared a.c b.c -o a.so")',
    "compiles and runs a program, from t.c,": """
write("t.c", "int main() {}")
run("cc t.c && ./a.out")
run("cc -shared a.c -o a.so")""",
    "another program changes it": 'run("cc -shared a.c -o a.so && objcopy --remove-section=.comment a.so")',
    "which the package made too": """
run("cc -c -fPIC a.c && ar rc liba.a a.o")
write("b.c", "int value(); int b() { return value(); }")
run("cc -shared b.c liba.a -o a.so")""",
    "holds the value of API_TOKEN": 'run("cc -shared -DKEY=$API_TOKEN a.c -o a.so")',
    "more than 500 objects": """
write("e.c", "")
run("for i in $(seq 2000); do cc -c e.c -o $i.o; done; cc -shared a.c *.o -o a.so")""",
}


@pytest.mark.parametrize(
    "word", [pytest.param(word, marks=[pytest.mark.slow] * ("500" in word)) for word in BAD_BUILDS]
)
def test_a_build_that_cannot_be_repeated_gets_a_word_and_runs_unharmed(tiny, command, monkeypatch, word):
    tiny.write("app.py", BAD_BUILD % BAD_BUILDS[word])
    tiny.settings("")
    monkeypatch.setenv("API_TOKEN", "a0b1c2d3e4f5a6b7c8d9")
    assert word in command("trace", "app.py")
    record = tiny.root / "freeze-ops.trace.json"
    assert "a0b1c2d3" not in record.read_text()
    evidence = read_evidence(record)
    assert len(evidence.loads) == word.startswith("compiles")
    commands = [each.words for replay in evidence.replays for each in replay.commands]
    answers = [answer.question for replay in evidence.replays for answer in replay.answers]
    assert not [words for words in commands + answers if "./a.out" in words]
