"""Having a child process, tracing/build_child.py, compile an op for a traced one."""

from __future__ import annotations

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from ...errors import BuildError
from ...pack import CudaArch
from ...record import TracedLoad
from ..task import TASK_VARIABLE

# The child finds packages where this process does.
_CHILD = """
import pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
from freeze_ops.tracing.build_child import main
main()
"""


class BuildRequest(NamedTuple):
    # The project's folder.
    root: str
    op: str
    # For a call to torch's loader, what to build.
    load: TracedLoad | None = None
    # Whether it is for `freeze_ops.load`, and so follows the project's settings and record in full.
    on_demand: bool = False
    # Whether to build for this CPU and this GPU, whatever the settings say.
    for_this_machine: bool = False
    gpu: CudaArch | None = None


class BuildResult(NamedTuple):
    pack: Path
    # What the compiler read, and what the linker did. A generated file has its path in the workspace.
    files_compiled: tuple[str, ...] = ()
    files_linked: tuple[str, ...] = ()


class BuildFailed(BuildError):
    """The op itself is at fault, so that torch's loader would raise too: an exception of this `kind`."""

    def __init__(self, message: str, kind: str) -> None:
        super().__init__(message, kind)
        self.kind = kind

    def __str__(self) -> str:
        return str(self.args[0])

    @property
    def is_compile_error(self) -> bool:
        return self.kind == "RuntimeError"


def run_build(request: BuildRequest) -> BuildResult:
    """Return the child's result, or raise its error. Its progress goes to standard error."""
    environment = dict(os.environ)
    environment.pop(TASK_VARIABLE, None)
    import_path = [os.path.abspath(entry) for entry in sys.path]
    # The outcome comes in a file, since a sitecustomize or a library may print to standard output.
    with tempfile.TemporaryDirectory() as folder:
        outcome_file = Path(folder, "outcome")
        child = subprocess.run(
            [sys.executable, "-c", _CHILD, outcome_file],
            input=pickle.dumps(import_path) + pickle.dumps(request),
            stdout=subprocess.DEVNULL,
            stderr=None if _has_stderr() else subprocess.DEVNULL,
            env=environment,
        )
        if child.returncode != 0:
            raise BuildError(f"the process that builds '{request.op}' ended with status {child.returncode}.")
        outcome: BuildResult | Exception = pickle.loads(outcome_file.read_bytes())
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def say(message: str) -> None:
    """Tell the user something, without logging, which is the app's to configure."""
    with contextlib.suppress(OSError):
        if _has_stderr():
            os.write(2, f"freeze-ops: {message}\n".encode(errors="replace"))


def _has_stderr() -> bool:
    """Return False if the app has closed standard error, whose number may since have gone to one of its files."""
    try:
        return os.get_inheritable(2)
    except OSError:
        return False


def warn(message: str) -> None:
    say(f"warning: {message}")
