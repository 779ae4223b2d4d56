"""Processes that a frozen app starts as if ``sys.executable`` were Python.

multiprocessing and the launchers of distributed training all do. A command line is taken for Python's only if this app
started the process, and the only things that it can then run are their entry points, the app's script, and what
a traced run did.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from types import CodeType, FrameType

    from ..commands import Command

    # What runs instead of the app's script. It is given the script's code, unless that is machine code.
    Takeover = Callable[[CodeType | None], None]

# Multi-node launchers pass on to other machines the variables whose names start with PYTHON.
PARENT_VARIABLE = "PYTHON_FREEZE_OPS_PARENT"
SELFCHECK_VARIABLE = "FREEZE_OPS_SELFCHECK"


def answer_if_standing_in() -> None:
    """Act as a build tool and exit, if a traced package's question is what started this process."""
    if "FREEZE_OPS_ANSWERS" in os.environ:
        from ..replay import stand_in

        stand_in.answer()


def take_over_if_child(scripts: "Sequence[str]", compiled: bool, traced: "Mapping[str, str] | None") -> None:
    """Arrange for this process to be what its parent meant it to be, if that is not a run of the script."""
    script = scripts[-1] if len(scripts) == 1 else _own_script(scripts)
    takeover = _takeover_for(script, compiled, traced)
    os.environ[PARENT_VARIABLE] = os.path.basename(sys.executable)
    if takeover is None:
        return
    if compiled:
        takeover(None)
        raise SystemExit(0)
    _run_instead_of_script(script, takeover)


def _own_script(scripts: "Sequence[str]") -> str:
    """Return the last of one analysis's scripts that this executable has. A spec file may give each to another."""
    import mmap

    with open(sys.executable, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        # PyInstaller's archive ends with its table of contents, and then this mark and that table's length.
        end = content.rfind(b"MEI\014\013\012\013\016")
        table = content[end - int.from_bytes(content[end + 16 : end + 20], "big") : end] if end >= 0 else b""
    for script in reversed(scripts):
        entry = b"s" + _stem(script).encode() + b"\0"  # after a byte that says whether it is compressed
        if b"\0" + entry in table or b"\1" + entry in table:
            return script
    return scripts[-1]


def _takeover_for(script: str, compiled: bool, traced: "Mapping[str, str] | None") -> "Takeover | None":
    if os.environ.get(SELFCHECK_VARIABLE):
        return lambda _: _selfcheck(script)
    # A rank may pass this marker on to an ordinary run of the app, so the arguments' shape is checked too.
    started_by_app = os.environ.get(PARENT_VARIABLE) == os.path.basename(sys.executable)
    if not started_by_app:
        return None
    from .. import commands
    from . import children

    takeover = children.recognise_console_script(traced or {})
    command = commands.parse(sys.argv[1:]) if len(sys.argv) > 1 else None
    if takeover is None and command is not None:
        return _takeover_for_command(command, script, compiled, traced)
    if takeover is None and traced is not None and not compiled:
        children.refuse_if_pythons(None, traced, script)
    return takeover


def _takeover_for_command(
    command: "Command", script: str, compiled: bool, traced: "Mapping[str, str] | None"
) -> "Takeover | None":
    from . import children, launchers, workers

    # Nuitka has its own support for multiprocessing.
    takeover = None if compiled else workers.recognise(command)
    takeover = takeover or launchers.recognise(command, script)
    if takeover is not None or launchers.prepare_if_rank(command, script):
        return takeover
    takeover = children.recognise(command, traced or {}, script)
    if takeover is None:
        launchers.refuse_if_rank(command, script)
    if takeover is None and traced is not None and not compiled:
        children.refuse_if_pythons(command, traced, script)
    return takeover


def _run_instead_of_script(script: str, takeover: "Takeover") -> None:
    """Wait for the script's first instruction, and then run `takeover` and exit.

    By then the freezer's own start-up is complete, and the frame gives us the script's code, which no
    freezer offers by name.
    """

    def watch(frame: "FrameType", event: str, _: object) -> None:
        code = frame.f_code
        starts_main = event == "call" and code.co_name == "<module>" and frame.f_globals.get("__name__") == "__main__"
        if starts_main and _stem(code.co_filename) == _stem(script):
            sys.setprofile(None)
            sys.call_tracing(takeover, (code,))
            raise SystemExit(0)

    sys.setprofile(watch)


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def _selfcheck(script: str) -> None:
    from ..verify.selfcheck import check_every_op

    check_every_op(script)
