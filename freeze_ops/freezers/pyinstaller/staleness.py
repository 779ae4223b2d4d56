"""Making PyInstaller analyse an app that had no ops again, once it may have some. rebuild.py is for the others.

PyInstaller reuses its analysis, and runs no hook, unless a collected file or its own inputs changed. It
does call our entry point every time, and the folders that we return are among those inputs. So one of
them, the *token*, has a random name, which changes whenever anything that an earlier freeze depended on has.
Each freeze leaves a *note* in the token that says what that was.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from ...cache import Cache, key_of
from ...files import file_digest, write_atomically
from ...installed import data_folder, own_folder

# A token's name starts with its number, in this many digits.
_DIGITS = 8


def hook_dirs() -> list[str]:
    """Return our hooks' folder and the token. This is the `pyinstaller40` entry point."""
    hooks = str(data_folder("hooks"))
    try:
        return [hooks, str(_current_token())]
    except OSError:  # as with a cache that cannot be written
        return [hooks]


def watch(hook_folders: Iterable[str], workpath: str, paths: Iterable[Path]) -> None:
    """Note that this freeze holds only while these files are as they are now."""
    note = {"environment": _environment(), "files": {str(path): file_digest(path) for path in paths}}
    for folder in filter(is_token, hook_folders):
        write_atomically(Path(folder, f"{key_of(workpath)}.json"), json.dumps(note).encode())


def is_token(hook_folder: str) -> bool:
    return Path(hook_folder).parent.parent.name == "freezes"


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
        for file, digest in note["files"].items():
            if file_digest(file) != digest:
                return False
        return bool(note["environment"] == _environment())
    except (OSError, ValueError, KeyError, TypeError, AttributeError):  # a damaged note
        return False


def own_code_digest() -> str:
    """Return what changes with any release of freeze-ops."""
    return key_of(list(map(file_digest, sorted(own_folder().rglob("*.py")))))


def _environment() -> str:
    variables = {name: value for name, value in os.environ.items() if name.startswith("FREEZE_OPS_")}
    return key_of(variables, own_code_digest())
