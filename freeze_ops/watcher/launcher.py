"""Start the watcher, and then become the app.

usage: python -I -S launcher.py DESCRIPTOR_OF_PLAN

The app keeps this process's id, parent, terminal and signals. The watcher ends when the last of its processes has.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import json
import os
import signal
import sys
from typing import Any

if __name__ == "__main__":
    sys.path.append(os.path.abspath(os.path.join(__file__, "../../..")))

from freeze_ops.watcher import WATCHER_NAME, Access, calls, ptrace
from freeze_ops.watcher.layer import Layer, View
from freeze_ops.watcher.redirect import REFUSED, Redirector

_PR_SET_NAME = 15
# Where only a process's ancestors may attach to it, this lets one other do so.
_PR_SET_PTRACER = 0x59616D61


def main() -> None:
    with open(int(sys.argv[1]), "rb") as file:
        file.seek(0)
        plan = json.load(file)
    os.environ.update(plan["environment"])  # for the observer
    confining = plan["confining"]
    view = _layer_for(confining) if confining else View()
    observers = [_observer(plan["observer"], view)] if plan["observer"] else []
    redirectors = [Redirector(view, has_network=confining["has_network"])] if isinstance(view, Layer) else []
    refusal = ""
    try:
        _start_watcher([*observers, *redirectors])
        calls.install_filter(_stops_of([*observers, *redirectors]), REFUSED if redirectors else ())
    except OSError as error:
        refusal = f"{error.filename or 'seccomp'}: {error.strerror}"
    if refusal and redirectors:
        sys.exit(refusal)
    for observer in observers:
        observer.on_start(refusal)

    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.chdir(plan["folder"])
    os.execve(plan["command"][0], plan["command"], plan["environment"])


def _layer_for(confining: dict[str, Any]) -> Layer:
    layer = Layer(confining["trees"], {path: Access(access) for path, access in confining["listed"].items()})
    layer.lay_out(confining["folder"], confining["provided"])
    return layer


def _observer(name: str, view: View) -> Any:
    """Return the Listener that "module:class" names. It also has `on_start`, which is told of any refusal."""
    module, _, kind = name.partition(":")
    return getattr(importlib.import_module(module), kind)(view)


def _stops_of(listeners: list[ptrace.Listener]) -> calls.Stops:
    """A call that two listeners want on different terms always stops."""
    stops: dict[str, Any] = {}
    for listener in listeners:
        for name, tests in listener.stops.items():
            stops[name] = tests if list(stops.get(name, tests)) == list(tests) else ()
    return stops


def _start_watcher(listeners: list[ptrace.Listener]) -> None:
    """Return once it is attached. It is a grandchild, since the app must find no child that it did not start."""
    app = os.getpid()
    (from_watcher, to_app), (from_app, to_watcher) = os.pipe(), os.pipe()
    child = os.fork()
    if child == 0:
        try:
            if os.fork() == 0:
                os.close(to_watcher)
                _attach(app, from_app, to_app)
                _watch(listeners)
        finally:
            os._exit(0)
    os.close(to_app)
    os.waitpid(child, 0)
    calls.LIBC.prctl(_PR_SET_PTRACER, ctypes.c_ulong(int(os.read(from_watcher, 32) or 0)))
    os.write(to_watcher, b"go")
    error = int(os.read(from_watcher, 32) or -1)
    if error:
        raise OSError(error, os.strerror(error), "ptrace")


def _attach(app: int, from_app: int, to_app: int) -> None:
    os.setsid()  # out of the reach of Ctrl-C
    calls.LIBC.prctl(_PR_SET_NAME, WATCHER_NAME.encode())
    os.write(to_app, str(os.getpid()).encode())
    os.read(from_app, 32)
    try:
        ptrace.attach(app)
    except OSError as error:
        os.write(to_app, str(error.errno).encode())
        raise
    os.write(to_app, b"0")


def _watch(listeners: list[ptrace.Listener]) -> None:
    # It must keep none of the app's pipes open, and outlive any signal that is meant for the app.
    os.chdir("/")
    os.umask(0o022)
    for descriptor in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):  # that of the listing itself
            os.close(int(descriptor))
    for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(ending, signal.SIG_IGN)
    ptrace.Follower(listeners).follow()


if __name__ == "__main__":
    main()
