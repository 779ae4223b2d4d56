"""Programs that a frozen app starts. The bundle's are found by name, and the system's get the system's libraries."""

import os
import sys

from .. import PROGRAMS_FOLDER, PROGRAMS_LIBRARIES, imports
from . import PARENT_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any

_LIBRARY_PATH = "LD_LIBRARY_PATH"

_bundle = ""
# The file of each program that the bundle has by name.
_programs: dict[str, str] = {}


def start(bundle: str, commands: "Iterable[str]", has_programs: bool) -> None:
    global _bundle
    _bundle = bundle
    if has_programs:
        _put_on_path(os.path.join(bundle, PROGRAMS_FOLDER))
    names = [command.removeprefix("program ") for command in commands if command.startswith("program ")]
    if names:
        _link_to_this_app(names)
    # PyInstaller's bootloader puts the bundle on the path of libraries, and every child would inherit that.
    if sys.platform == "linux" and hasattr(sys, "_MEIPASS"):
        imports.after("subprocess", _patch_popen)
        _patch_os()


def _put_on_path(folder: str) -> None:
    for name in os.listdir(folder):
        _programs[name] = os.path.join(folder, name)
    rest = [entry for entry in os.environ.get("PATH", os.defpath).split(os.pathsep) if entry != folder]
    os.environ["PATH"] = os.pathsep.join([folder, *rest])


def _link_to_this_app(names: "Iterable[str]") -> None:
    """A console script is the app under another name. The app can be renamed, so the links are made as it starts."""
    import contextlib

    from .. import scratch

    with contextlib.suppress(OSError):  # then there is no such program
        folder = scratch.temporary() / PROGRAMS_FOLDER
        folder.mkdir()
        for name in names:
            (folder / name).symlink_to(sys.executable)
        _put_on_path(str(folder))


def _file_for(program: "Any") -> "Any":
    """Return the bundle's program for a path that leads nowhere, as one beside sys.executable does."""
    path = os.fsdecode(program)
    if os.sep in path and not os.path.exists(path):
        return _programs.get(os.path.basename(path), program)
    return program


def _environment_for(words: "Sequence[Any]", given: "Any", folder: "Any" = None) -> dict[str, str]:
    """Return the variables for a command, whose first word is its program. `folder` is its working folder."""
    pairs = _own_variables() if given is None else given.items()
    environment = {os.fsdecode(name): os.fsdecode(value) for name, value in pairs}
    folders = list(filter(None, environment.pop(_LIBRARY_PATH, "").split(":")))
    others = [each for each in folders if not _is_in_bundle(each)]
    files = [_find(name, environment, folder) for name in _programs_in(list(map(os.fsdecode, words)))]
    ours = list(filter(_is_in_bundle, filter(None, files)))
    if ours:
        environment[PARENT_VARIABLE] = os.path.basename(sys.executable)
        folders = folders if others != folders else [_bundle, *folders]
        if any(file.startswith(os.path.join(_bundle, PROGRAMS_FOLDER, "")) for file in ours):
            folders.append(os.path.join(_bundle, PROGRAMS_LIBRARIES))
    else:
        folders = others
        if "_PYI_ARCHIVE_FILE" in environment:  # should it start the app, that must set its own path again
            environment["PYINSTALLER_RESET_ENVIRONMENT"] = "1"
    if folders:
        environment[_LIBRARY_PATH] = ":".join(folders)
    return environment


def _own_variables() -> "list[tuple[bytes, bytes]]":
    """Return what a child would inherit. os.environ lacks what native code and os.putenv have set."""
    import ctypes

    pairs = []
    assignments: Any = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    for assignment in assignments:
        if assignment is None:
            break
        name, _, value = assignment.partition(b"=")
        pairs.append((name, value))
    return pairs


def _programs_in(words: "Sequence[str]") -> list[str]:
    """Return the programs that a command starts: its own, and those that it tells a shell to."""
    names = [words[0]]
    if words[1:2] == ["-c"] and os.path.basename(words[0]) in ("sh", "bash"):
        script = " ".join(words[2:3])
        for separator in ";|&(\n":
            script = script.replace(separator, ";")
        names += [command.split()[0].strip("'\"") for command in script.split(";") if command.strip()]
    return names


def _find(name: str, environment: dict[str, str], folder: "Any") -> str:
    """Return the file that a program's name or path will lead to, or ""."""
    for entry in [""] if os.sep in name else os.get_exec_path(environment):
        path = os.path.join(os.fsdecode(folder or ""), entry, name)
        if os.path.isfile(path):
            return path
    return ""


def _is_in_bundle(path: str) -> bool:
    real = os.path.realpath(path)
    return real == os.path.realpath(sys.executable) or f"{real}/".startswith(f"{os.path.realpath(_bundle)}/")


def _patch_popen(subprocess: "Any") -> None:
    real_execute = subprocess.Popen._execute_child

    def execute(popen: "Any", args: "Any", executable: "Any", *rest: "Any") -> None:
        *before, folder, given, startup_info, creation_flags, is_shell = rest[:8]
        words = [args] if isinstance(args, str | bytes | os.PathLike) else list(args)
        command = [executable or "/bin/sh", "-c", *words] if is_shell else [executable or words[0], *words[1:]]
        if _file_for(command[0]) != command[0]:
            executable = command[0] = _file_for(command[0])
        changed = (*before, folder, _environment_for(command, given, folder), startup_info, creation_flags, is_shell)
        real_execute(popen, args if is_shell else words, executable, *changed, *rest[8:])

    subprocess.Popen._execute_child = execute


def _patch_os() -> None:
    def with_environment(function: "Callable[..., Any]") -> "Callable[..., Any]":
        def call(path: "Any", argv: "Any", env: "Any" = None, **options: "Any") -> "Any":
            if isinstance(path, int):  # an open file
                return function(path, argv, env, **options)
            return function(path, argv, _environment_for([path, *argv[1:]], env), **options)

        return call

    def system(command: "Any") -> int:
        status = int(imports.by_name("subprocess").call(command, shell=True, close_fds=False))
        return status << 8 if status >= 0 else -status

    for name in ("execve", "posix_spawn", "posix_spawnp"):
        setattr(os, name, with_environment(getattr(os, name)))
    vars(os).update(execv=os.execve, system=system)
