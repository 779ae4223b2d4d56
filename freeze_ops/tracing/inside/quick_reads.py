"""Letting Python read the rest of a data set without stopping for the watcher of system calls.

Each stop takes several times as long as opening a small file does, and past its budget a folder's files are not noted.
"""

from __future__ import annotations

import functools
import io
import os
from typing import Any

from ...runtime import replace_open
from ..budget import Budget
from ..journal import READ, UNWATCHED_FLAG
from .activity import is_own_work


def start_quick_reads(budget: Budget) -> None:
    if UNWATCHED_FLAG and not isinstance(io.open, _Open):
        replace_open(_Open(io.open, budget))


class _Open:
    """An object and not a function, because libraries keep `open` as a class attribute."""

    def __init__(self, function: Any, budget: Budget) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._budget = budget

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        mode = args[1] if len(args) > 1 else kwargs.get("mode", "r")
        is_plain_read = mode in ("r", "rb", "rt") and 0 < len(args) < 8 and kwargs.get("opener") is None
        path = os.fspath(args[0]) if is_plain_read and isinstance(args[0], str | os.PathLike) else None
        if not isinstance(path, str) or not self._is_spent(path):
            return self._function(*args, **kwargs)
        token = is_own_work.set(True)  # nor need the watcher in this process look at it
        try:
            return self._function(*args, **{**kwargs, "opener": _open_unwatched})
        finally:
            is_own_work.reset(token)

    def __reduce__(self) -> str:
        return "open"

    def _is_spent(self, path: str) -> bool:
        try:
            return self._budget.is_spent(READ, os.path.abspath(path))
        except OSError:  # the working folder is gone
            return False


def _open_unwatched(path: str, flags: int) -> int:
    return os.open(path, flags | UNWATCHED_FLAG)
