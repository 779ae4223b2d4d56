"""Keeping a rebuild without --clean from shipping a stale op.

PyInstaller reuses its analysis, and runs no hook, unless a collected file or its own inputs changed. It
does call our entry point every time, and the folders that we return are among those inputs. So one of
them, the *token*, has a random name, which changes whenever anything that an earlier freeze depended on has.
Each freeze leaves a *note* in the token that says what that was.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from ...cache import Cache, key_of
from ...errors import FreezeOpsError
from ...files import file_digest, write_atomically
from ...installed import data_folder, own_folder
from ...integrations import integration_classes, libraries
from ...prebuild import CONTENT, NAMES, answer_now
from ...toolchain import find_compiler, nvcc_candidates, output_of, this_platform

_VARIABLES = ("CXX", "CC", "CUDA_HOME", "CUDA_PATH", "SOURCE_DATE_EPOCH")
# A token's name starts with its number, in this many digits.
_DIGITS = 8


def hook_dirs() -> list[str]:
    """Return our hooks' folder and the token. This is the `pyinstaller40` entry point."""
    hooks = str(data_folder("hooks"))
    try:
        return [hooks, str(_current_token())]
    except OSError:  # with no token, the hook falls back to a new analysis on every build
        return [hooks]


def watch(
    hook_folders: Iterable[str], workpath: str, paths: Iterable[Path], facts: Mapping[str, str], *, with_tools: bool
) -> bool:
    """Note what this freeze depends on: `paths` as they are now, and the `facts` that its ops rest on.

    Return False if the entry point is not in use.
    """
    questions = [f"{NAMES if os.path.isdir(path) else CONTENT} {path}" for path in paths]
    facts = {**{question: answer_now(question) for question in questions}, **facts}
    for folder in map(Path, hook_folders):
        if folder.parent == _tokens_folder():
            note = {"tools": with_tools, "environment": _environment(with_tools), "facts": facts}
            write_atomically(folder / f"{key_of(workpath)}.json", json.dumps(note).encode())
            return True
    return False


def _tokens_folder() -> Path:
    return Cache().folder / "freezes" / key_of(os.getcwd(), sys.prefix)


def _current_token() -> Path:
    folder = _tokens_folder()
    folder.mkdir(parents=True, exist_ok=True)
    os.utime(folder)
    tokens = sorted(folder.glob("[0-9]" * _DIGITS + "*"))
    if not tokens:
        return _new_token(0)
    notes = list(tokens[-1].glob("*.json"))
    if all(map(_still_holds, notes)):
        return tokens[-1]
    token = _new_token(int(tokens[-1].name[:_DIGITS]) + 1)
    # The old token stays, empty, since a freeze that is running beside this one may have been given it.
    for note in notes:
        note.unlink(missing_ok=True)
    return token


def _new_token(number: int) -> Path:
    token = _tokens_folder() / f"{number:0{_DIGITS}}-{os.urandom(8).hex()}"
    token.mkdir()
    return token


def _still_holds(path: Path) -> bool:
    try:
        note = json.loads(path.read_bytes())
        for question, answer in note["facts"].items():
            if answer_now(question) != answer:
                return False
        return bool(note["environment"] == _environment(note["tools"]))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):  # a damaged note
        return False


def _environment(with_tools: bool) -> str:
    """Return a key for everything but files that a freeze depends on."""
    prefixes = ["FREEZE_OPS_"]
    for integration in integration_classes():
        prefixes += integration.variables
    variables = {}
    for name, value in os.environ.items():
        if name in _VARIABLES or name.startswith(tuple(prefixes)):
            variables[name] = value
    packages = [library.find() for library in libraries()]
    own_code = list(map(file_digest, sorted(own_folder().rglob("*.py"))))
    return key_of(variables, packages, own_code, with_tools and _tools())


def _tools() -> list[object]:
    try:
        compiler = find_compiler(this_platform()).identity
        toolkits = [output_of([str(nvcc), "--version"]) for nvcc in nvcc_candidates()]
    except FreezeOpsError as error:
        return [str(error)]
    return [compiler, toolkits, bool(shutil.which("strip"))]
