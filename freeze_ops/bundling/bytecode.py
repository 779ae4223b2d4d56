"""Compiling modules to the .pyc files that a bundle has beside them."""

from __future__ import annotations

import hashlib
import importlib.util
import marshal
import os
import warnings
from pathlib import Path

from ..files import write_atomically

# Marks a .pyc file that Python trusts without looking at its source. Archives reset dates, so no date can be checked.
_UNCHECKED_HASH = (1).to_bytes(4, "little")


def bytecode_of(source: Path, place: str, optimize: int, cache: Path) -> Path | None:
    """Return a module's .pyc file, which is kept under `cache`, or None if Python cannot compile it.

    It knows its source only by that place. Python puts the real path in as it imports the module.
    """
    text = source.read_bytes()
    key = _digest(importlib.util.MAGIC_NUMBER + os.fsencode(f"{optimize} {place}\0") + text)
    folder = cache / key
    for name in os.listdir(folder) if folder.is_dir() else ():
        if name.endswith(".pyc") and name == f"{_digest((folder / name).read_bytes())}.pyc":
            os.utime(folder)
            return folder / name

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            code = compile(text, place, "exec", dont_inherit=True, optimize=optimize)
    except (SyntaxError, ValueError, RecursionError):
        return None
    # marshal marks each object that has a second reference anywhere in this process. A fresh copy has only its own.
    settled = marshal.dumps(marshal.loads(marshal.dumps(code)))
    content = importlib.util.MAGIC_NUMBER + _UNCHECKED_HASH + importlib.util.source_hash(text) + settled
    compiled = folder / f"{_digest(content)}.pyc"
    write_atomically(compiled, content)
    return compiled


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
