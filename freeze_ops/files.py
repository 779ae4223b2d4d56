"""Hashing, writing and removing files. A kill at any moment of a write leaves the old file or the new."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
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


def remove_file(file: Path, top: Path) -> None:
    """Remove a file, and each folder under `top` that that leaves empty."""
    file.unlink()
    remove_empty_folders(file.parent, top)


def remove_empty_folders(innermost: Path, top: Path) -> None:
    """Remove a folder if it is empty, and then each above it and under `top` that is."""
    for folder in (innermost, *innermost.parents):
        if folder == top or folder.is_symlink():
            return
        try:
            folder.rmdir()
        except OSError:
            return


def remove_tree(top: Path) -> None:
    """Remove a folder of ours, if it is there, even where a run has made part of it read-only."""
    for parent, folders, _ in os.walk(top):
        for name in folders:
            folder = Path(parent, name)
            if not folder.is_symlink() and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                folder.chmod(0o700)
    shutil.rmtree(top, ignore_errors=True)


def write_if_changed(path: Path, content: bytes) -> None:
    """Write a file unless it holds this already. A freezer takes a newer date for a change."""
    if not path.is_file() or path.read_bytes() != content:
        write_atomically(path, content)


def file_states(top: Path) -> dict[str, str]:
    """Return what tells whether each file or link under a folder has changed. A single file is under the name "."."""
    paths = [top] if os.path.lexists(top) and not top.is_dir() else []
    for parent, folders, names in os.walk(top):
        paths += [Path(parent, name) for name in names]
        paths += filter(Path.is_symlink, (Path(parent, name) for name in folders))
    states = {}
    for path in sorted(paths):
        status = path.lstat()
        states[path.relative_to(top).as_posix()] = f"{status.st_size} {status.st_mtime_ns}"
    return states


def make_readable_by_all(top: Path) -> None:
    """Give a file, or a folder and all in it, the modes that a umask of 022 would have."""
    paths = [top]
    for parent, folders, names in os.walk(top):
        paths += [Path(parent, name) for name in (*folders, *names)]
    for path in paths:
        mode = path.lstat().st_mode
        wanted = 0o755 if mode & stat.S_IXUSR else 0o644
        if not stat.S_ISLNK(mode) and stat.S_IMODE(mode) != wanted:
            path.chmod(wanted)
