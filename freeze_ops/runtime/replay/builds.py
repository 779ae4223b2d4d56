"""Answering the commands by which a package compiles: nothing is run, and the files that it expects are there."""

from __future__ import annotations

import atexit
import contextlib
import importlib.machinery
import importlib.util
import os
import shutil
import sys
import tempfile
from typing import Any

from ...errors import OpUnavailableError
from ...pack import Command
from .. import current
from ..choose import ASK_THE_AUTHOR
from . import build_places, redirects, wording
from .comparing import Comparison

_ADVICE = "Trace a run that makes this very build, and build the app again."
# The binary of each module that has been built in this process, by its last name.
_built_modules: dict[str, str] = {}


def start() -> None:
    session = current()
    replays = [replay for replay in session.manifest.replays if replay.commands]
    if replays and session.strict:  # where the real compiler may yet run, it must find the real files
        places = [place for replay in replays for place in replay.build_places]
        if build_places.start(places, [name for replay in replays for name in replay.files]):
            redirects.wrap_file_functions()
            redirects.redirect_built_libraries()
    if any(replay.modules for replay in replays) and _FINDER not in sys.meta_path:
        sys.meta_path.append(_FINDER)


class Build:
    """A command that a package is about to run, beside those that were recorded."""

    def __init__(self, command: Any, is_shell: bool, folder: Any = None, environment: Any = None) -> None:
        manifest = current().manifest
        recorded = [each for replay in manifest.replays for each in replay.commands]
        self._comparisons: list[Comparison] = []
        with contextlib.suppress(TypeError, ValueError, IndexError):  # Popen has its own errors for those
            for each in recorded:
                variables = wording.variables_given(environment) if _may_read_variables(each) else []
                given = wording.words_of_command(command, is_shell, folder, variables)
                self._comparisons.append(Comparison(given, each, manifest))
        self._matches = [each for each in self._comparisons if not each.differences]

    @property
    def is_recorded(self) -> bool:
        return bool(self._matches)

    @property
    def reads_stdin(self) -> bool:
        return any(each.recorded.stdin for each in self._matches)

    @property
    def status(self) -> int:
        """That of the recorded command, which may have failed."""
        return min(each.recorded.status for each in self._matches)

    def make_outputs(self, stdin: str = "") -> bool:
        """Put the command's outputs in place. Return False if the real command is to run instead."""
        digest = wording.code_digest(stdin) if self.reads_stdin else ""
        matches = [each for each in self._matches if each.recorded.stdin == digest]
        best = min(matches, key=lambda each: each.recorded.status, default=None)

        def make() -> bool:
            if best is None:
                raise _refusal(["the code on its standard input is not the code that was recorded"])
            _make_outputs(best)
            return True

        return bool(current().answer(_name_of(best or self._matches[0]), make, lambda: False))

    def refuse_if_like_one_recorded(self) -> None:
        """Raise the error that names the difference, unless the real command may run."""
        alike = [each for each in self._comparisons if each.is_same_kind]
        if not alike:
            return
        nearest = min(alike, key=lambda each: (each.distance(), len("".join(each.differences))))

        def refuse() -> None:
            raise _refusal(nearest.differences)

        current().answer(_name_of(nearest), refuse, lambda: None)


def _may_read_variables(command: Command) -> bool:
    return not wording.runs_compiler(command.words)


def _name_of(comparison: Comparison) -> str:
    """Return the name of the op that a command makes, or else its program's."""
    for op in comparison.ops().values():
        return op.name
    return comparison.recorded.words[1]


def _refusal(differences: list[str]) -> OpUnavailableError:
    lines = ["this app cannot run a compiler, and holds no build for this command:", *differences]
    return OpUnavailableError("\n  ".join(lines) + f"\n{ASK_THE_AUTHOR}", advice=_ADVICE)


def _make_outputs(comparison: Comparison) -> None:
    ops = comparison.ops()
    if any(file.build and file not in ops for file in comparison.recorded.outputs):
        raise _refusal(["its op was left out of the app"])
    binaries = {file: current().provide(op) for file, op in ops.items()}
    for file in comparison.recorded.outputs:
        (given,) = comparison.paths_of(file)
        path = build_places.to_write(given, is_of_build=True)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        descriptor, unfinished = tempfile.mkstemp(dir=os.path.dirname(path))
        with open(descriptor, "wb") as output:
            output.write(file.text.encode(errors="surrogateescape"))
        if file in binaries:
            _copy_binary(str(binaries[file]), unfinished)
            _built_modules[ops[file].name] = str(binaries[file])
        os.replace(unfinished, path)  # other processes may be opening it
        if file in binaries and current().strict and not path.startswith(tempfile.gettempdir()):
            atexit.register(_remove, path, os.stat(path).st_ino, os.getpid())


def _copy_binary(binary: str, path: str) -> None:
    """A copy, since a package may add to the file. But only a link can be loaded from a folder that is `noexec`."""
    if os.statvfs(path).f_flag & getattr(os, "ST_NOEXEC", 0):
        os.unlink(path)
        os.symlink(binary, path)
    else:
        shutil.copyfile(binary, path)
        os.chmod(path, 0o755)


def _remove(path: str, inode: int, owner: int) -> None:
    """Leave nothing that a later release of the app could take for its own cached build."""
    with contextlib.suppress(OSError):
        if os.getpid() == owner and os.stat(path).st_ino == inode:
            os.unlink(path)


class _Finder:
    """Finds a module that was built in place. Python's own finder sees only the real folder."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> importlib.machinery.ModuleSpec | None:
        binary = _built_modules.get(name.rpartition(".")[2])
        if binary is None or not any(name in replay.modules for replay in current().manifest.replays):
            return None
        return importlib.util.spec_from_file_location(name, binary)


_FINDER = _Finder()
