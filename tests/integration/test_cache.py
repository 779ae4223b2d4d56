"""What rebuilds, what does not, and the faults that break torch's own cache."""

import contextlib
import os
import shutil
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import TINY, Project, finished, linux_only, need, posix_only, slow_after, snapshot

from freeze_ops.config import load_settings
from freeze_ops.integrations import open_context
from freeze_ops.prebuild import Recipe, Target
from freeze_ops.prebuild.compile.commands import Commands
from freeze_ops.reporter import Reporter

VALUE = "load('tiny').value()"


def wrapper(project, body):
    path = project.write("cxx", f'#!/bin/sh\ncase " $* " in *" -c "*) {body};; esac\nexec c++ "$@"\n')
    path.chmod(0o755)
    project.variables["CXX"] = str(path)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_header_of_the_same_size_and_an_older_date_rebuilds(cold):
    cold.cli("prebuild")
    os.utime(cold.write("tiny.h", "#define BASE 50\n"), (1, 1))
    assert cold.compiles() and cold.evaluate(VALUE) == 52
    cold.write("tiny.h", "#define BASE 40\n")
    assert not cold.compiles() and cold.evaluate(VALUE) == 42


def test_a_source_or_a_flag_rebuilds(cold):
    cold.cli("prebuild")
    cold.write("tiny.cpp", (cold.root / "tiny.cpp").read_text().replace("EXTRA 2", "EXTRA 3"))
    assert cold.compiles() and cold.evaluate(VALUE) == 43
    cold.settings(TINY + 'cflags = "-DEXTRA=4"')
    assert cold.compiles() and cold.evaluate(VALUE) == 44


def test_a_new_header_that_hides_the_old_one_rebuilds(cold):
    (cold.root / "first").mkdir()
    cold.write("second/tiny.h", "#define BASE 10")
    (cold.root / "tiny.h").unlink()
    cold.settings(TINY + 'include-dirs = ["first", "second"]')
    cold.cli("prebuild")
    cold.write("first/tiny.h", "#define BASE 20")
    assert cold.compiles() and cold.evaluate(VALUE) == 22


@linux_only
def test_a_static_library_relinks(cold):
    cold.write("tiny.h", "int helper();\n#define BASE helper()")
    cold.settings(TINY + 'ldflags = ["libhelper.a"]')
    for number in (10, 20):
        cold.write("helper.cpp", f"int helper() {{ return {number}; }}")
        finished(["c++", "-fPIC", "-c", "helper.cpp"], cwd=cold.root)
        finished(["ar", "rcs", "libhelper.a", "helper.o"], cwd=cold.root)
        assert cold.compiles() and cold.evaluate(VALUE) == number + 2


@posix_only
def test_another_compiler_rebuilds(cold):
    wrapper(cold, ":")
    cold.cli("prebuild")
    wrapper(cold, 'set -- "$@" -DEXTRA=9')
    assert cold.compiles() and cold.evaluate(VALUE) == 49


def test_another_torch_python_or_deepspeed_changes_the_key(tiny, monkeypatch):
    def key(origin="0.20.3", torch=""):
        context = open_context(load_settings(tiny.root), Reporter())
        _ = context.torch_flags
        context.torch = context.torch._replace(version_text=context.torch.version_text + torch)
        return Commands(context, Recipe("a", tiny.root, ("a.cpp",), origin=origin), Target()).compiles[0].key

    keys = [key(), key(), key(origin="0.20.4"), key(torch="git_version = 'other'")]
    other_python = SimpleNamespace(**vars(sys) | {"version_info": (3, 99, 0)})
    monkeypatch.setattr("freeze_ops.prebuild.compile.commands.sys", other_python)
    assert len({*keys, key()}) == 4


def test_moving_the_project_and_the_cache_rebuilds_nothing(cold, tmp_path):
    cold.cli("prebuild")
    cache = shutil.move(cold.cache, tmp_path / "restored")
    assert not Project(shutil.move(cold.root, tmp_path / "moved"), FREEZE_OPS_CACHE=cache).compiles()


@posix_only
def test_an_edit_during_the_compile_is_not_cached_as_compiled(cold):
    wrapper(cold, f'c++ "$@"; sleep 0.05; echo "#define BASE 70" > "{cold.root}/tiny.h"; exit')
    cold.cli("prebuild")
    assert cold.compiles() and cold.evaluate(VALUE) == 72


@pytest.mark.parametrize("pattern", slow_after(1, ["steps/*/*/output", "steps/*/*/entry.json", "answers/*"]))
def test_damage_in_the_cache_is_noticed(cold, pattern):
    cold.cli("prebuild")
    sound = snapshot(cold.pack)
    shutil.rmtree(cold.pack)
    for path in (cold.cache / "v1").glob(pattern):
        content = path.read_bytes()
        path.write_bytes(content[: len(content) // 2] + b"x" + content[len(content) // 2 + 1 :])
    cold.cli("prebuild")
    assert snapshot(cold.pack) == sound


def test_a_truncated_binary_raises_our_error_and_is_rebuilt(tiny):
    tiny.cli("prebuild")
    os.truncate(next(tiny.pack.glob("ops/*")), 5000)
    code = "import freeze_ops; freeze_ops.install(); freeze_ops.load('tiny')"
    assert "'tiny' cannot be loaded" in tiny.python("-c", code, status=1).stderr
    tiny.cli("prebuild")
    assert tiny.evaluate(VALUE) == 42


@posix_only
def test_eight_builds_at_once_compile_each_thing_once(cold):
    other = TINY.replace("extensions.tiny", "extensions.other")
    cold.settings(f'{TINY}cflags = "-DEXTRA=1"\n{other}cflags = "-DEXTRA=5"')
    wrapper(cold, f'echo >> "{cold.root}/compiles"')
    builds = [cold.start("prebuild") for _ in range(8)]
    assert [(build.communicate()[0], build.returncode)[1] for build in builds] == [0] * 8
    assert cold.evaluate(f"[{VALUE}, load('other').value()]") == [41, 45]
    assert (cold.root / "compiles").read_text() == "\n\n"


def test_eight_builds_of_one_name_each_get_their_own(cold, tmp_path):
    projects = [Project(tmp_path / str(number), "tiny", **cold.variables) for number in range(8)]
    for number, project in enumerate(projects):
        project.settings(f'{TINY}cflags = "-DEXTRA={number // 2}"')
        project.write("tiny.h", f"#define BASE {number % 2 * 10}")
    for build in [project.start("prebuild") for project in projects]:
        build.communicate()
    assert [project.evaluate(VALUE) for project in projects] == [0, 10, 1, 11, 2, 12, 3, 13]


@linux_only
@pytest.mark.parametrize("name", slow_after(1, ["SIGINT", "SIGTERM", "SIGKILL"]))
def test_an_interrupted_build(cold, name):
    marker, hang = cold.root / "pid", cold.root / "hang"
    wrapper(cold, f'[ -e "{hang}" ] && {{ echo junk > out.o; sleep 100 & echo $! > "{marker}"; wait; }}')
    cold.cli("prebuild")
    before = snapshot(cold.pack)
    cold.write("tiny.h", "#define BASE 60")
    hang.touch()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    build = cold.start("prebuild")
    signal.signal(signal.SIGINT, previous)
    wait_for(lambda: marker.exists() and marker.read_text())
    build.send_signal(getattr(signal, name))
    output = build.communicate(timeout=60)[0]
    compiler = int(marker.read_text())
    if name != "SIGKILL":
        assert build.returncode == 130 and "Traceback" not in output
        wait_for(lambda: not os.path.exists(f"/proc/{compiler}/cwd"))
    assert snapshot(cold.pack) == before
    hang.unlink()
    assert cold.compiles() and cold.evaluate(VALUE) == 62
    if name == "SIGKILL":
        with contextlib.suppress(ProcessLookupError):
            os.kill(compiler, signal.SIGKILL)


@posix_only
@pytest.mark.slow
def test_a_kill_before_any_one_write_leaves_a_whole_pack(cold):
    cold.cli("prebuild")
    killer = (
        "import os, sys\nfrom freeze_ops.cli import main\nleft = [int(sys.argv[1])]\n"
        "def hook(event, args):\n"
        "    if event == 'os.rename' or (event == 'os.remove' and os.path.isabs(args[0])):\n"
        "        left[0] -= 1\n"
        "        left[0] or os._exit(9)\n"
        "sys.addaudithook(hook)\nsys.exit(main(['prebuild']))"
    )
    old = 42
    for count in range(1, 100):
        cold.write("tiny.h", f"#define BASE {100 + count}")
        status = cold.python("-c", killer, str(count), status=None).returncode
        value = cold.evaluate(VALUE)
        assert value in (old, 102 + count)
        old = value
        if status == 0:
            break
    assert count > 8 and old == 102 + count and len(list(cold.pack.glob("ops/*"))) == 1


@linux_only
@pytest.mark.parametrize("full", ["build", "../cache/v1/work"])
def test_a_full_disk(cold, full):
    if finished(["unshare", "-Urm", "true"], None).returncode:
        pytest.skip("needs user namespaces")
    build = f'"{sys.executable}" -m freeze_ops prebuild'
    script = (
        f"mkdir -p {full}; mount -t tmpfs -o size=1m none {full}; {build}; cp -r build/freeze-ops before\n"
        f"cat /dev/zero > {full}/filler || true; echo '#define BASE 80' > tiny.h\n"
        f"if {build} 2> message; then exit 1; fi; diff -r before build/freeze-ops\n"
        f"rm {full}/filler; {build}; cp -r build/freeze-ops after"
    )
    finished(["unshare", "-Urm", "sh", "-ec", script], cwd=cold.root, env=cold.environment())
    message = (cold.root / "message").read_text()
    assert "No space left" in message and "Traceback" not in message
    assert cold.evaluate(VALUE, cold.root / "after") == 82


@pytest.mark.parametrize("how", ["setting", "CXX"])
def test_ccache_hits_from_another_folder(cold, tmp_path, how):
    ccache = need("ccache")
    variables = {"FREEZE_OPS_COMPILER_LAUNCHER": "ccache"} if how == "setting" else {"CXX": "ccache c++"}
    variables["CCACHE_DIR"] = str(tmp_path / "ccache")
    cold.cli("prebuild", **variables)
    shutil.rmtree(cold.cache / "v1" / "steps")
    other = Project(shutil.move(cold.root, tmp_path / "other"), **cold.variables, **variables)
    assert other.compiles() and other.evaluate(VALUE) == 42
    printed = finished([ccache, "--print-stats"], env=other.environment()).stdout
    statistics = dict(line.split() for line in printed.splitlines())
    assert (
        statistics["cache_miss"],
        int(statistics["direct_cache_hit"]) + int(statistics["preprocessed_cache_hit"]),
    ) == ("1", 1)
    other.write("tiny.h", "#define BASE 30\n")
    assert other.compiles() and other.evaluate(VALUE) == 32


@posix_only
def test_one_pool_keeps_to_its_size(cold):
    cold.settings("".join(TINY.replace("extensions.tiny", f"extensions.op{n}") for n in range(5)))
    wrapper(cold, f'echo + >> "{cold.root}/log"; sleep 0.3; c++ "$@"; echo - >> "{cold.root}/log"; exit')
    cold.cli("prebuild", MAX_JOBS=3)
    events = Path(cold.root, "log").read_text().split()
    assert max(events[:end].count("+") - events[:end].count("-") for end in range(len(events))) == 3
