"""Nothing hangs, and no record is lost."""

import os
import signal
import subprocess
import sys
import time

import pytest
from support import TINY, posix_only, results

pytestmark = posix_only


@pytest.fixture
def importing(tiny):
    """Two ops, of which `tiny` imports the module `slow` as it starts."""
    source = (tiny.root / "tiny.cpp").read_text()
    tiny.write("other.cpp", source)
    tiny.write("tiny.cpp", source.replace("{ return PyModule_C", '{ PyImport_ImportModule("slow"); return PyModule_C'))
    tiny.settings(TINY + TINY.replace("tiny", "other"))
    tiny.cli("prebuild")
    return tiny


@pytest.mark.parametrize("second", ["other", "tiny"])
def test_a_fork_while_another_thread_loads(importing, second):
    importing.write("slow.py", "import time; time.sleep(1)")
    code = f"""
import multiprocessing, threading, time, freeze_ops
freeze_ops.install()
threading.Thread(target=freeze_ops.load, args=("tiny",)).start()
time.sleep(0.3)
child = multiprocessing.get_context("fork").Process(target=freeze_ops.load, args=({second!r},))
child.start(); child.join(30); print("RESULT", child.exitcode); child.kill()
"""
    assert results(importing.python("-c", code).stdout) == ["0"]


@pytest.mark.parametrize("second", ["other", "tiny"])
def test_an_op_that_imports_a_module_that_loads_an_op(importing, second):
    importing.write("slow.py", f"import time, freeze_ops; time.sleep(1); freeze_ops.load({second!r})")
    code = """
import os, threading, time, freeze_ops
freeze_ops.install()
threads = [threading.Thread(target=__import__, args=("slow",))]
threads.append(threading.Thread(target=freeze_ops.load, args=("tiny",)))
for thread in threads: thread.start(); time.sleep(0.3)
for thread in threads: thread.join(30)
print("RESULT", [thread.is_alive() for thread in threads], flush=True); os._exit(0)
"""
    output = importing.python("-c", code)
    assert results(output.stdout) == ["[False, False]"] and not output.stderr


SAVES = """
import sys, time
try:
    open("ready", "w").close(); time.sleep(100)
except KeyboardInterrupt:
    import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)
    open("saving", "w").close(); time.sleep(int(sys.argv[1])); open("saved", "w").close()
"""


@pytest.mark.parametrize(("seconds", "presses"), [(4, ["ready"]), (100, ["ready", "saving"])])
def test_ctrl_c_waits_for_the_app_and_a_second_ends_it(tiny, seconds, presses):
    tiny.write("app.py", SAVES)
    trace = subprocess.Popen(
        [sys.executable, "-m", "freeze_ops", "trace", "app.py", str(seconds)],
        cwd=tiny.root,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    for sign in presses:
        while not (tiny.root / sign).exists() and trace.poll() is None:
            time.sleep(0.05)
        time.sleep(0.3)
        os.killpg(trace.pid, signal.SIGINT)
    trace.wait(60)
    assert (tiny.root / "saved").exists() == (len(presses) == 1)
    assert (tiny.root / "freeze-ops.trace.json").exists()


def test_a_failed_fresh_trace_keeps_the_record(tiny):
    tiny.cli("trace", "app.py")
    tiny.write("app.py", "raise SystemExit(3)")
    tiny.cli("trace", "--fresh", "app.py", status=1)
    assert '"tiny"' in (tiny.root / "freeze-ops.trace.json").read_text()


def test_a_cache_that_cannot_be_written_does_not_cost_the_record(tiny):
    tiny.write("app.py", "import colorsys")
    tiny.cli("trace", "app.py", FREEZE_OPS_CACHE=tiny.root / "app.py/cache")
    assert "colorsys" in (tiny.root / "freeze-ops.trace.json").read_text()
