"""Folders that can be written on a read-only install with no home. None is made until a library asks."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import shutil
import tempfile
from pathlib import Path

from .systems import SYSTEM


@functools.cache
def temporary() -> Path:
    """Return this process's own folder, which is removed when it exits."""
    folder = Path(tempfile.mkdtemp(prefix="freeze-ops-"))
    owner = os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # and not a forked child
            shutil.rmtree(folder, ignore_errors=True)

    return folder


def lasting(name: str) -> Path:
    """Return a cache folder that outlives the process. It will hold code, so one that another user made is not used."""
    folder = Path(tempfile.gettempdir(), f"freeze-ops-{SYSTEM.user_tag()}")
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        if SYSTEM.is_private(folder):
            return folder / name
    return temporary() / name


def can_create(path: str | os.PathLike[str]) -> bool:
    """Return whether this user could write at `path`, making its parents first."""
    absolute = Path(os.path.abspath(path))
    for ancestor in (absolute, *absolute.parents):
        if os.access(ancestor, os.F_OK):
            is_in_the_way = ancestor != absolute and not ancestor.is_dir()  # as with HOME=/dev/null
            return os.access(ancestor, os.W_OK) and not is_in_the_way
    return False
