"""Letting Python read the rest of a data set without stopping for the watcher of system calls.

Each stop takes several times as long as opening a small file does, and past its budget a folder's files are not noted.
"""

from __future__ import annotations

import functools
import io
import os
from typing import Any

from ...runtime import wrap_file_function
from ..budget import Budget
from ..events import Read
from ..journal import UNWATCHED_FLAG
from .activity import is_own_work


@functools.cache
def start_quick_reads(budget: Budget) -> None:
    if UNWATCHED_FLAG:
        wrap_file_function(io, "open", functools.partial(_open, budget))


def _open(budget: Budget, real_open: Any, *args: Any, **kwargs: Any) -> Any:
    mode = args[1] if len(args) > 1 else kwargs.get("mode", "r")
    is_plain_read = mode in ("r", "rb", "rt") and len(args) < 8 and kwargs.get("opener") is None
    if not is_plain_read or not _is_spent(budget, args[0]):
        return real_open(*args, **kwargs)
    token = is_own_work.set(True)  # nor need the watcher in this process look at it
    try:
        return real_open(*args, **{**kwargs, "opener": _open_unwatched})
    finally:
        is_own_work.reset(token)


def _is_spent(budget: Budget, file: Any) -> bool:
    path = os.fspath(file) if isinstance(file, os.PathLike) else file
    try:
        return isinstance(path, str) and budget.is_spent(Read, os.path.abspath(path))
    except OSError:  # the working folder is gone
        return False


def _open_unwatched(path: str, flags: int) -> int:
    return os.open(path, flags | UNWATCHED_FLAG)
