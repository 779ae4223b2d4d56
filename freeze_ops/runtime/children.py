"""Processes that a frozen app starts as if ``sys.executable`` were Python.

multiprocessing, DeepSpeed's launcher and torchrun all do. A command line is taken for one of theirs
only if it has exactly their shape and this app started the process, and the only thing that it can
then run is their own entry point or the app's script.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # see freeze_ops/__init__.py
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType

    Takeover = Callable[[CodeType | None], None]

# DeepSpeed's launcher passes on to other machines the variables whose names start with PYTHON.
PARENT_VARIABLE = "PYTHON_FREEZE_OPS_PARENT"
SELFCHECK_VARIABLE = "FREEZE_OPS_SELFCHECK"


def divert(script: str, compiled: bool) -> None:
    """Arrange for this process to be what its parent meant it to be."""
    # A rank may pass its own marker on to an ordinary run of the app, hence the shape checks too.
    name = os.path.basename(sys.executable)
    started_by_app = os.environ.get(PARENT_VARIABLE) == name
    os.environ[PARENT_VARIABLE] = name
    takeover: Takeover | None = None
    if os.environ.get(SELFCHECK_VARIABLE):
        takeover = _selfcheck
    elif started_by_app and sys.argv[1:2] and sys.argv[1].startswith("-"):
        from . import launchers, workers

        # Nuitka has its own support for multiprocessing.
        takeover = (None if compiled else workers.recognise(sys.argv[1:])) or launchers.recognise(script)
    if takeover is None:
        return
    if compiled:
        takeover(None)
        raise SystemExit(0)
    _instead_of_script(script, takeover)


def _instead_of_script(script: str, takeover: Takeover) -> None:
    """Wait for the script's first instruction: by then the freezer's own start-up is complete, and the
    frame gives us the script's code, which no freezer offers by name."""
    stem = os.path.splitext(script)[0]

    def watch(frame: FrameType, event: str, _: object) -> None:
        code = frame.f_code
        if event != "call" or code.co_name != "<module>" or frame.f_globals.get("__name__") != "__main__":
            return
        if os.path.splitext(os.path.basename(code.co_filename))[0] == stem:
            sys.setprofile(None)
            sys.call_tracing(takeover, (code,))
            raise SystemExit(0)

    sys.setprofile(watch)


def _selfcheck(_: CodeType | None) -> None:
    from .selfcheck import check_every_op

    check_every_op()
