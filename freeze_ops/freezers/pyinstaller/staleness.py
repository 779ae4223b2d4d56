"""Keeping a rebuild without --clean from shipping a stale op.

PyInstaller reuses its analysis, and runs no hook, unless a collected file or its own inputs changed. It
does call our entry point every time, and the folders that we return are among those inputs. So one of
them has a random name, which changes whenever anything that an earlier freeze depended on has.
"""

from __future__ import annotations

import json
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from ... import installed as env
from ...cache import Cache, key_of
from ...errors import FreezeOpsError
from ...files import file_digest, write_atomically
from ...prebuild import installed
from ...prebuild.providers.deepspeed import VARIABLES
from ...toolchain import find_compiler, nvcc_candidates, output_of, this_platform

_VARIABLES = ("CXX", "CC", "CUDA_HOME", "CUDA_PATH", "TORCH_CUDA_ARCH_LIST", "SOURCE_DATE_EPOCH", *VARIABLES)
_PREFIXES = ("FREEZE_OPS_", "DS_BUILD_")


def hook_dirs() -> list[str]:
    """The `pyinstaller40` entry point."""
    hooks = [str(env.data_folder("hooks"))]
    try:
        return [*hooks, str(_current_token())]
    except OSError:  # with no token, the hook falls back to a new analysis on every build
        return hooks


def watch(hook_folders: Iterable[str], workpath: str, files: Mapping[str, str], *, tools: bool) -> bool:
    """Note the files, by digest, that this freeze depends on. False if the entry point is not in use."""
    token = next((Path(folder) for folder in hook_folders if Path(folder).parent == _tokens()), None)
    if token is None:
        return False
    noted = {"tools": tools, "environment": _environment(tools), "files": dict(files)}
    write_atomically(token / f"{key_of(workpath)}.json", json.dumps(noted).encode())
    return True


def _tokens() -> Path:
    return Cache().folder / "freezes" / key_of(os.getcwd(), sys.prefix)


def _current_token() -> Path:
    tokens = _tokens()
    tokens.mkdir(parents=True, exist_ok=True)
    os.utime(tokens)
    # Old tokens stay, empty, since a freeze that is running beside this one may have been given them.
    token = max((path for path in tokens.iterdir() if path.name[:8].isdigit()), default=None)
    notes = list(token.glob("*.json")) if token else []
    if token is None or not all(map(_holds, notes)):
        number = int(token.name[:8]) + 1 if token else 0
        token = tokens / f"{number:08}-{secrets.token_hex(8)}"
        token.mkdir()
        for note in notes:
            note.unlink(missing_ok=True)
    return token


def _holds(note: Path) -> bool:
    try:
        noted = json.loads(note.read_bytes())
        same_files = all(file_digest(path) == digest for path, digest in noted["files"].items())
        return same_files and bool(noted["environment"] == _environment(noted["tools"]))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return False


def _environment(tools: bool) -> str:
    variables = {name: value for name, value in os.environ.items() if name in _VARIABLES or name.startswith(_PREFIXES)}
    packages = [package and package.version_text for package in map(installed.find_package, installed.SUPPORTED)]
    ours = Path(__file__).resolve().parents[2]
    code = [file_digest(path) for path in sorted(ours.rglob("*.py"))]
    return key_of(variables, packages, code, _tools() if tools else None)


def _tools() -> list[object]:
    try:
        compiler = find_compiler(this_platform()).identity
        toolkits = [output_of([str(nvcc), "--version"]) for nvcc in nvcc_candidates()]
    except FreezeOpsError as error:
        return [str(error)]
    return [compiler, toolkits, bool(shutil.which("strip"))]
