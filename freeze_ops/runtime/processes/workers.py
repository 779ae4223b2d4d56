"""multiprocessing's own child processes, for an app that never calls ``freeze_support()``."""

from __future__ import annotations

import ast
import functools
import re
import sys
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any

from .. import commands

Takeover = Callable[[CodeType | None], None]

_HANDLE = re.compile(r"(tracker_fd|pipe_handle|parent_pid)=(\d+|None)")
_TRACKER = re.compile(r"from multiprocessing\.resource_tracker import main; ?main\((\d+)\)")
_FORKSERVER = re.compile(
    r"(?:import sys; )?from multiprocessing\.forkserver import main; "
    r"main\((?P<listener>\d+), (?P<alive>\d+), \[.*?\], "
    r"(?P<passes_argv>sys_argv=sys\.argv\[1:\], )?\*\*(?P<options>\{.*\})\)"
)


def recognise(command: commands.Command) -> Takeover | None:
    """Return what runs instead of the script, if this is the command of a worker or one of its helpers."""
    if command.kind == commands.WORKER:
        return _recognise_worker(command.arguments)
    if command.kind != commands.TEXT:
        return None
    # The command is parsed, never run as code.
    tracker = _TRACKER.fullmatch(command.target)
    if tracker:
        return functools.partial(_track_resources, int(tracker[1]))
    server = _FORKSERVER.fullmatch(command.target)
    if server:
        return functools.partial(_serve_forks, server, command.arguments)
    return None


def _recognise_worker(arguments: list[str]) -> Takeover | None:
    handles = {}
    for argument in arguments:
        match = _HANDLE.fullmatch(argument)
        if match is None:
            return None
        handles[match[1]] = ast.literal_eval(match[2])
    if "pipe_handle" not in handles:
        return None
    return functools.partial(_work, handles)


def _work(handles: dict[str, int | None], script: CodeType | None) -> None:
    _import_spawn(script).spawn_main(**handles)


def _track_resources(descriptor: int, script: CodeType | None) -> None:
    del sys.argv[1:]
    from multiprocessing import resource_tracker

    resource_tracker.main(descriptor)


def _serve_forks(command: re.Match[str], arguments: list[str], script: CodeType | None) -> None:
    _import_spawn(script)
    from multiprocessing import forkserver

    options = ast.literal_eval(command["options"])
    options.pop("main_path", None)
    if command["passes_argv"]:
        options["sys_argv"] = arguments
    # Preloading is only an optimisation, and would let a command line name modules to import.
    forkserver.main(int(command["listener"]), int(command["alive"]), [], **options)


def _import_spawn(script: CodeType | None) -> Any:
    """Return multiprocessing.spawn, taught to import the app's script as ``__mp_main__`` as it does unfrozen."""
    # cx_Freeze's multiprocessing would see the arguments as it is imported, and take over.
    arguments = sys.argv[1:]
    del sys.argv[1:]
    from multiprocessing import spawn

    sys.argv[1:] = arguments
    original_prepare = spawn.prepare

    def prepare(data: Any) -> None:
        assert script is not None
        without_main = {key: value for key, value in data.items() if not key.startswith("init_main_from_")}
        original_prepare(without_main)
        old_main = sys.modules["__main__"]
        main = ModuleType("__mp_main__")
        main.__file__ = getattr(old_main, "__file__", script.co_filename)
        spawn.old_main_modules.append(old_main)
        sys.modules["__mp_main__"] = main
        exec(script, vars(main))
        sys.modules["__main__"] = main

    spawn.prepare = prepare
    return spawn
