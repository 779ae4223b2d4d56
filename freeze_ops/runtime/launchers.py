"""The command lines with which DeepSpeed's launcher and torchrun start ranks."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from types import CodeType

from .imports import by_name

_LAUNCH = "deepspeed.launcher.launch"


def recognise(script: str) -> Callable[[CodeType | None], None] | None:
    """Return what runs instead of the script. For a rank, only take Python's flags out of sys.argv."""
    arguments = sys.argv[1:]
    if arguments[:3] == ["-u", "-m", _LAUNCH] and any(a.startswith("--world_info=") for a in arguments):
        return lambda _: _launch_node(script, arguments[3:])
    if arguments[0] != "-u" or len(arguments) < 2 or "LOCAL_RANK" not in os.environ:
        return None
    as_module = arguments[1] == "-m" and len(arguments) > 2
    target = arguments[2] if as_module else arguments[1]
    if _is_this_app(target, script, as_module):
        del sys.argv[1 : 4 if as_module else 3]
        for stream in (sys.stdout, sys.stderr):
            if hasattr(stream, "reconfigure"):
                stream.reconfigure(line_buffering=True)
    elif as_module or target.endswith(".py"):
        raise SystemExit(_refusal(target, script))
    return None


def _launch_node(script: str, arguments: list[str]) -> None:
    sys.argv[1:] = arguments
    launch = by_name(_LAUNCH)
    options = launch.parse_args()
    target = options.training_script
    if options.no_python:
        allowed = os.path.realpath(target) == os.path.realpath(sys.executable)
    else:
        allowed = _is_this_app(target, script, options.module)
    if not allowed:
        raise SystemExit(_refusal(target, script))
    launch.main()


def _is_this_app(target: str, script: str, as_module: bool) -> bool:
    stem = os.path.splitext(script)[0]
    if as_module:
        return target.rpartition(".")[2] == stem
    programs = (sys.executable, sys.argv[0], getattr(sys.modules["__main__"], "__file__", script))
    return os.path.basename(target) in (script, f"{stem}.pyc", *map(os.path.basename, programs))


def _refusal(target: str, script: str) -> str:
    return (
        f"freeze-ops: a launcher asked this app to run {target}, and a frozen app can run only its own "
        f"script, {script}.\nGive the launcher __file__ or sys.argv[0], and choose the work by an argument."
    )
