"""multiprocessing's own child processes, for an app that never calls ``freeze_support()``."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any

# What subprocess._args_from_interpreter_flags() can put before -c.
_INTERPRETER_FLAG = re.compile(r"-([dBSvbqOsEIP]+|W.+)")
_TRACKER = re.compile(r"from multiprocessing\.resource_tracker import main; ?main\((\d+)\)")
_FORKSERVER = re.compile(
    r"(?:import sys; )?from multiprocessing\.forkserver import main; "
    r"main\((\d+), (\d+), (\[.*?\]), (sys_argv=sys\.argv\[1:\], )?\*\*(\{.*\})\)"
)


def recognise(arguments: list[str]) -> Callable[[CodeType | None], None] | None:
    if arguments[0] == "--multiprocessing-fork":
        matches = [re.fullmatch(r"(tracker_fd|pipe_handle|parent_pid)=(\d+|None)", a) for a in arguments[1:]]
        handles = {match[1]: ast.literal_eval(match[2]) for match in matches if match}
        if all(matches) and "pipe_handle" in handles:
            return lambda script: _spawn_with(script).spawn_main(**handles)
        return None
    rest = list(arguments)
    while rest and (rest[0] == "-X" or _INTERPRETER_FLAG.fullmatch(rest[0])):
        del rest[: 2 if rest[0] == "-X" else 1]
    if len(rest) < 2 or rest[0] != "-c":
        return None
    # The command is parsed, never run as code.
    if tracker := _TRACKER.fullmatch(rest[1]):
        return lambda _: _track_resources(int(tracker[1]))
    if server := _FORKSERVER.fullmatch(rest[1]):
        return lambda script: _serve_forks(script, server, rest[2:])
    return None


def _track_resources(descriptor: int) -> None:
    del sys.argv[1:]
    from multiprocessing import resource_tracker

    resource_tracker.main(descriptor)


def _serve_forks(script: CodeType | None, command: re.Match[str], arguments: list[str]) -> None:
    _spawn_with(script)
    from multiprocessing import forkserver

    options = ast.literal_eval(command[5])
    options.pop("main_path", None)
    if command[4]:
        options["sys_argv"] = arguments
    # Preloading is only an optimisation, and would let a command line name modules to import.
    forkserver.main(int(command[1]), int(command[2]), [], **options)


def _spawn_with(script: CodeType | None) -> Any:
    """multiprocessing.spawn, taught to import the app's script as ``__mp_main__`` as it does unfrozen."""
    arguments, sys.argv[1:] = sys.argv[1:], []  # or cx_Freeze's multiprocessing takes over as it is imported
    from multiprocessing import spawn

    sys.argv[1:] = arguments
    prepare = spawn.prepare

    def prepare_with_script(data: Any) -> None:
        assert script is not None
        prepare({key: value for key, value in data.items() if not key.startswith("init_main_from_")})
        old = sys.modules["__main__"]
        main = ModuleType("__mp_main__")
        main.__file__ = getattr(old, "__file__", script.co_filename)
        spawn.old_main_modules.append(old)
        sys.modules["__mp_main__"] = main
        exec(script, vars(main))
        sys.modules["__main__"] = main

    spawn.prepare = prepare_with_script
    return spawn
