"""Compiling the declared and traced ops beside PyInstaller's analysis, on the cores that it leaves idle.

They go into the cache, where the hook then finds them. `main` is the process that compiles.
"""

from __future__ import annotations

import atexit
import functools
import os
import pickle
import signal
import subprocess
import sys
import threading
from typing import Any

from ...config import Settings, traced_evidence
from ...errors import FreezeOpsError
from ...integrations import open_context
from ...prebuild import build_pack, stated_wants
from ...record import Evidence
from ...reporter import Reporter
from ...toolchain import this_platform
from .messages import REPORTER, FreezeEnded

_CHILD = f"import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); from {__name__} import main; main()"
_NOTE, _ERROR = "note ", "error "


def start(analysis: Any, graph: Any, settings: Settings, evidence: Evidence) -> None:
    has_traced_ops = evidence.ops or evidence.loads or evidence.has_archive
    if not settings.prebuilt and (settings.asks_for_ops or has_traced_ops):
        analysis.freeze_ops_compiling = _Compiling(settings, graph)


def wait(analysis: Any) -> None:
    """Wait for what `start` began, and end the build if that failed."""
    compiling = vars(analysis).get("freeze_ops_compiling")
    if compiling is not None:
        compiling.wait()


class _Compiling:
    def __init__(self, settings: Settings, graph: Any) -> None:
        self._error: list[str] = []
        self._process = subprocess.Popen([sys.executable, "-c", _CHILD], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        atexit.register(self._stop)
        assert self._process.stdin is not None
        with self._process.stdin as pipe:
            pipe.write(pickle.dumps(list(map(os.path.abspath, sys.path))) + pickle.dumps(settings))
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

        # The analysis comes here for each import, so an error stops it at once. The graph itself may be copied.
        self._graph_class = type(graph)
        self._import_module = import_module = self._graph_class._safe_import_module

        @functools.wraps(import_module)
        def check_and_import(*args: Any, **kwargs: Any) -> Any:
            if not self._listener.is_alive():
                self.wait()
            return import_module(*args, **kwargs)

        self._graph_class._safe_import_module = check_and_import

    def wait(self) -> None:
        self._listener.join()
        self._graph_class._safe_import_module = self._import_module
        if self._error:
            raise FreezeEnded("\n".join(self._error))

    def _listen(self) -> None:
        assert self._process.stdout is not None
        for raw_line in self._process.stdout:
            line = raw_line.decode(errors="replace").rstrip("\r\n")
            if line.startswith(_NOTE):
                REPORTER.note(line.removeprefix(_NOTE))
            elif line.startswith(_ERROR):
                self._error.append(line.removeprefix(_ERROR))
        self._process.wait()

    def _stop(self) -> None:
        if self._process.poll() is None:
            this_platform().interrupt(self._process)


class _ChildReporter(Reporter):
    def note(self, message: str) -> None:
        _send(_NOTE, message)

    def warn(self, message: str) -> None:
        """The hook will give each warning again."""


def _send(kind: str, message: str) -> None:
    for line in message.splitlines():
        sys.stdout.buffer.write(f"{kind}{line}\n".encode(errors="replace"))
    sys.stdout.buffer.flush()


def main() -> None:
    settings: Settings = pickle.load(sys.stdin.buffer)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(os, "nice"):  # the analysis has one thread, and must not wait for a core
        os.nice(10)
    try:
        context = open_context(settings, _ChildReporter())
        evidence = traced_evidence(settings)
        build_pack(context, stated_wants(context, evidence), evidence, None)
    except FreezeOpsError as error:
        _send(_ERROR, str(error))
    except (KeyboardInterrupt, BrokenPipeError):
        return
