"""Hashing files, and writing them so that a kill at any moment leaves the old one or the new."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

TEMPORARY_PREFIX = ".freeze-ops-tmp-"


def file_digest(path: str | Path) -> str:
    """Return the SHA-256 of a file, or "" if it cannot be read."""
    digest = hashlib.sha256()
    try:
        with open(path, "rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    except OSError:
        return ""
    return digest.hexdigest()


def changed_ns(status: os.stat_result) -> int:
    """Return when a file last changed. On a Unix, unlike its date, that is a time that no program can choose."""
    if os.name == "nt":  # where st_ctime is when it was made
        return max(status.st_ctime_ns, status.st_mtime_ns)
    return status.st_ctime_ns


def write_atomically(path: Path, content: bytes, *, executable: bool = False) -> None:
    """Write a file under another name and then rename it, making its folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(TEMPORARY_PREFIX + os.urandom(8).hex())
    mode = 0o777 if executable else 0o666
    try:
        temporary.touch(mode, exist_ok=False)
        temporary.write_bytes(content)
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
