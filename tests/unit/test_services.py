"""Runs that are services, under `trace`. test_product.py proves some."""

import socket

import pytest
from support import free_port, linux_only, processes_with, read_evidence

from freeze_ops.runs import service

pytestmark = linux_only

SERVICE = """
import importlib, signal, socket, subprocess, sys, time
port, habit, mark = sys.argv[1:]
subprocess.Popen(["sh", "-c", "sleep 600; :", mark], start_new_session=True)
print("last words")
if habit == "exits":
    sys.exit(0)
if habit == "deaf":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if habit == "grumbles":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
if habit == "crashes":
    signal.signal(signal.SIGTERM, lambda *_: 1 / 0)
server = socket.create_server(("127.0.0.1", int(port)))
print("serving")
while True:
    with server.accept()[0] as connection:
        if habit == "dies":
            sys.exit(3)
        connection.send(importlib.import_module("wave").__name__.encode())
"""
CLIENT = """
import colorsys, socket, sys, time
port, habit = sys.argv[1:]
print("heard", socket.create_connection(("127.0.0.1", int(port))).recv(9), flush=True)
time.sleep(600 if habit in ("hangs", "dies") else 0)
sys.exit(5 if habit == "fails" else 0)
"""


@pytest.fixture
def trace(tiny, command, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tiny.root))
    port = free_port()
    tiny.write("service.py", SERVICE)
    tiny.write("client.py", CLIENT)

    def run(habit, keys="ready = PORT\nclient = ['python', 'client.py', PORT, HABIT]", status=1):
        text = f"[tool.freeze-ops.runs.api]\ncommand = ['service.py', PORT, HABIT, '{tmp_path.name}']\n{keys}"
        tiny.settings(text.replace("PORT", port).replace("HABIT", repr(habit)))
        printed = command("trace", status=status)
        assert not processes_with(tmp_path.name)
        return printed.replace(port, "PORT")

    run.port = int(port)
    return run


@pytest.mark.parametrize("ready", ["PORT", "'^serving$'"])
def test_what_the_client_makes_it_use_is_recorded_and_the_client_is_not(trace, tiny, ready, means):
    assert "heard b'wave'" in trace("", f"ready = {ready}\nclient = 'client.py PORT well'", status=0)
    modules = read_evidence(tiny.root / "freeze-ops.trace.json").used.modules
    assert "wave" in modules and "colorsys" not in modules


def test_a_service_that_exits_early(trace):
    printed = trace("exits")
    assert "it ended with exit status 0, before it came to listen on port PORT." in printed
    assert "Its last lines were:\n  last words" in printed


def test_a_service_that_never_becomes_ready(trace):
    printed = trace("", "ready = 'started'\ntimeout = 3")
    assert 'did not print a line that matches "started" within its timeout of 3 s. It listens on port PORT.' in printed


def test_a_port_that_is_taken(trace):
    with socket.create_server(("127.0.0.1", trace.port)):
        assert "another program is listening on its port, PORT." in trace("")


def test_a_service_that_ignores_sigterm_is_killed(trace, monkeypatch):
    monkeypatch.setattr(service, "SECONDS_TO_STOP", 0.5)
    printed = trace("deaf", status=0)
    assert printed.count("ignored SIGTERM, and was killed") == 1 and "  serving" in printed


def test_a_status_that_it_chooses_after_sigterm_is_no_failure_and_a_crash_is(trace):
    assert "recorded in" in trace("grumbles", status=0)
    assert "it crashed with exit status 1 when it was asked to stop." in trace("crashes")


def test_a_client_that_fails(trace):
    printed = trace("fails")
    assert "its client failed, with exit status 5.\nThe client's last lines were:\n  heard b'wave'" in printed


def test_a_client_that_hangs(trace):
    keys = "ready = PORT\nclient = ['client.py', PORT, HABIT]\ntimeout = 4"
    assert "its client had not ended at the timeout of 4 s." in trace("hangs", keys)


def test_a_service_that_dies_does_not_leave_its_client_waiting(trace, monkeypatch):
    monkeypatch.setattr(service, "_SECONDS_FOR_LAST_WORDS", 0.2)
    assert "it ended with exit status 3 before it was asked to." in trace("dies")


def test_a_time_limit_with_an_open_port_points_to_ready(trace):
    assert "If it is a service, declare it as a run with ready = PORT." in trace("", "timeout = 3")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("client = ['client.py']", "has a client, and no ready"),
        ("ready = 70000", "expected a port from 1 to 65535"),
        ("ready = true", "expected a port, or a regular expression"),
        ("ready = '('", "not a regular expression"),
        ("ready = 80\nclient = []", "expected a command"),
        ("ready = 80\nclient = 'no-such-program'", "the client's program no-such-program does not exist"),
    ],
)
def test_wrong_keys_are_refused_before_anything_runs(trace, keys, message):
    printed = trace("", keys, status=2)
    assert message in printed and "last words" not in printed
