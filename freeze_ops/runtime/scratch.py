"""Folders that can be written on a read-only install with no home. None is made until a library asks."""

from __future__ import annotations

import atexit
import functools
import os
import shutil
import tempfile
from pathlib import Path

from . import system


@functools.cache
def temporary() -> Path:
    """This process's own folder, removed when it exits."""
    folder = Path(tempfile.mkdtemp(prefix="freeze-ops-"))
    owner = os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # and not a forked child
            shutil.rmtree(folder, ignore_errors=True)

    return folder


def lasting(name: str) -> Path:
    """A cache that outlives the process. It will hold code, so one that another user made is not used."""
    folder = Path(tempfile.gettempdir(), f"freeze-ops-{system.user_tag()}")
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        if system.is_private(folder):
            return folder / name
    except OSError:
        pass
    return temporary() / name


def can_create(path: str | os.PathLike[str]) -> bool:
    """Whether this user could write at `path`, making its parents first."""
    absolute = Path(os.path.abspath(path))
    nearest = next((p for p in (absolute, *absolute.parents) if os.access(p, os.F_OK)), absolute)
    return os.access(nearest, os.W_OK)
