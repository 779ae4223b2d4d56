"""The facts about this machine that a step's output rests on. The cache gives the output while they hold.

A fact is a question, "KIND NAME", and its answer.
"""

from __future__ import annotations

import functools
import os
import shutil
import stat
from collections.abc import Callable

from ...cache import key_of
from ...files import file_digest
from ...installed import TORCH

# The digest of a file that was read.
CONTENT = "content"
# Whether a path that was looked for is a file, a folder or nothing.
PRESENCE = "presence"
# The names in a folder that was listed.
NAMES = "names"
# The size and date of a tool or of one of its libraries, which are too large to digest on every build.
STAMP = "stamp"
# The same, of the program that PATH gives for a name.
ON_PATH = "on-path"
# Whether one of torch's or NVIDIA's files has changed since it was installed. The step's key has their version.
INSTALLED = "installed"
# That a generated file was read. The step's key has its text.
IN_KEY = "in-key"
# The digest of the preprocessor's output, where the tools cannot be watched. Only a Pool can answer this.
PREPROCESSED = "preprocessed"

# An answer that is never given, for a fact that could not be established.
UNKNOWN = "unknown"


def answer_now(question: str) -> str:
    """Return the answer to a question whose name, if it is a path, is absolute."""
    kind, _, name = question.partition(" ")
    try:
        return _ANSWERERS[kind](name) if kind in _ANSWERERS else ""
    except OSError:
        return ""


def presence_of(mode: int) -> str:
    """Return the answer to PRESENCE for a file's mode, which is 0 if there is none."""
    if not mode:
        return ""
    return "folder" if stat.S_ISDIR(mode) else "file"


def _presence(path: str) -> str:
    return presence_of(os.stat(path).st_mode)


def _names(folder: str) -> str:
    return key_of(sorted(set(os.listdir(folder)) - {"__pycache__"}))


def _stamp(path: str) -> str:
    status = os.stat(path)
    return f"{status.st_size} {status.st_mtime_ns}"


def _on_path(name: str) -> str:
    return _stamp(shutil.which(name) or "")


def _installed(path: str) -> str:
    status = os.stat(path)
    if status.st_mtime_ns <= _torch_installed_ns():
        return str(status.st_size)  # the same in any venv
    return _stamp(path)


@functools.cache
def _torch_installed_ns() -> int:
    """Return when torch's last file was written, which is the list of the others."""
    torch = TORCH.find()
    if torch is None:
        return 0
    return max((path.stat().st_mtime_ns for path in torch.folder.parent.glob("torch-*/RECORD")), default=0)


_ANSWERERS: dict[str, Callable[[str], str]] = {
    CONTENT: file_digest,
    PRESENCE: _presence,
    NAMES: _names,
    STAMP: _stamp,
    ON_PATH: _on_path,
    INSTALLED: _installed,
}
