"""The command lines with which launchers such as torchrun start ranks: `python -u SCRIPT` or `python -u -m MODULE`."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from types import CodeType
from typing import NoReturn

from .. import adapters, commands

# What torch's launchers, Open MPI, Slurm, MVAPICH and other MPIs set for a rank.
_RANK_VARIABLES = (
    "LOCAL_RANK",
    "OMPI_COMM_WORLD_RANK",
    "SLURM_PROCID",
    "MV2_COMM_WORLD_RANK",
    "PMI_RANK",
    "PMIX_RANK",
)


def recognise(command: commands.Command, script: str) -> Callable[[CodeType | None], None] | None:
    """Return what runs instead of the script, if a command starts a library's own worker or launcher."""
    if command.kind == commands.SCRIPT and command.target.endswith(".py"):
        worker = adapters.worker_for(command.target, command.arguments)
        if worker is not None:
            return lambda _: worker()
    if not _is_launchers(command):
        return None
    module = command.target if command.kind == commands.MODULE else _module_at(command.target)
    launcher = _librarys_launcher(module, command.arguments)
    if launcher is None:
        return None
    return lambda _: launcher(script)


def prepare_if_rank(command: commands.Command, script: str) -> bool:
    """Take Python's flags out of sys.argv and return True, if a launcher has started this app as a rank."""
    if not _starts_rank(command) or not is_this_app(command.target, script, as_module=command.kind == commands.MODULE):
        return False
    sys.argv[1:] = command.arguments
    unbuffer_output()
    return True


def refuse_if_rank(command: commands.Command, script: str) -> None:
    if _starts_rank(command) and (command.kind == commands.MODULE or command.target.endswith(".py")):
        refuse(command.target, script)


def _is_launchers(command: commands.Command) -> bool:
    return command.flags.startswith("u") and command.kind in (commands.MODULE, commands.SCRIPT)


def _starts_rank(command: commands.Command) -> bool:
    return _is_launchers(command) and any(name in os.environ for name in _RANK_VARIABLES)


def is_this_app(target: str, script: str, *, as_module: bool) -> bool:
    """Return whether the script or module that a launcher was given is this app's own."""
    stem = os.path.splitext(script)[0]
    if as_module:
        return target.rpartition(".")[2] == stem
    main_file = getattr(sys.modules["__main__"], "__file__", script)
    own_names = [script, f"{stem}.pyc", *map(os.path.basename, (sys.executable, sys.argv[0], main_file))]
    return os.path.basename(target) in own_names


def refuse(target: str, script: str) -> NoReturn:
    """End a process that a launcher started for some other script."""
    raise SystemExit(
        f"freeze-ops: a launcher asked this app to run {target}, and a frozen app can run only its own "
        f"script, {script}.\nGive the launcher __file__ or sys.argv[0], and choose the work by an argument."
    )


def _module_at(path: str) -> str:
    """Return the name of a library's module that is started by its path, or ""."""
    parts = os.path.splitext(os.path.normpath(path))[0].split(os.sep)
    for position in reversed(range(len(parts) - 1)):
        if parts[position] in adapters.ADAPTERS:
            return ".".join(parts[position:])
    return ""


def _librarys_launcher(module: str, arguments: list[str]) -> Callable[[str], None] | None:
    adapter = adapters.find(module.partition(".")[0])
    if adapter is None:
        return None
    return adapter.launcher_for(module, arguments)


def unbuffer_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(line_buffering=True)
