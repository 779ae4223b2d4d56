"""The content-keyed cache. Nothing in it names its own location, and everything is checked as it is read.

steps/KEY/STATE/   one compile or link: KEY is its command, STATE the files that it turned out to read
answers/KEY        what a probe or an audit found
packs/, freezes/, logs/, locks/, work/
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from .files import file_digest, key_of, locked, write_atomically

SECTIONS = ("steps", "answers", "packs", "freezes", "logs", "work")
_OUTPUT, _ENTRY = "output", "entry.json"


def cache_folder() -> Path:
    chosen = os.environ.get("FREEZE_OPS_CACHE")
    return Path(os.path.expanduser(chosen)).absolute() if chosen else platformdirs.user_cache_path("freeze-ops", False)


@dataclass(frozen=True)
class Output:
    path: Path
    sha256: str
    # Each file that the step read, as it named it, with its digest; "" for one that must stay absent.
    reads: Mapping[str, str]


class Cache:
    def __init__(self) -> None:
        # The version is the layout's, so releases that share a folder never misread each other.
        self.folder = cache_folder() / "v1"

    def find(self, key: str, digest_of: Callable[[str], str]) -> Output | None:
        for state in _children(self.folder / "steps" / key):
            entry = _read_checked(state / _ENTRY)
            if entry is None or any(digest_of(name) != digest for name, digest in entry["reads"].items()):
                continue
            if file_digest(state / _OUTPUT) == entry["sha256"]:
                _touch(state.parent)
                return Output(state / _OUTPUT, entry["sha256"], entry["reads"])
        return None

    def store(self, key: str, output: Path, reads: Mapping[str, str]) -> Output:
        state = self.folder / "steps" / key / key_of(reads)
        sha256 = file_digest(output)
        write_atomically(state / _OUTPUT, output.read_bytes(), executable=True)
        _write_checked(state / _ENTRY, {"sha256": sha256, "reads": reads})
        return Output(state / _OUTPUT, sha256, reads)

    def recall(self, key: str) -> Any:
        answer = _read_checked(self.folder / "answers" / key)
        if answer is not None:
            _touch(self.folder / "answers" / key)
        return answer

    def remember(self, key: str, answer: object) -> None:
        _write_checked(self.folder / "answers" / key, answer)

    def lock(self, key: str, give_up: Callable[[], bool] = bool) -> contextlib.AbstractContextManager[None]:
        return locked(self.folder / "locks" / key, give_up)

    def log(self, name: str, text: str) -> Path:
        path = self.folder / "logs" / f"{name}.log"
        write_atomically(path, text.encode(errors="replace"))
        return path

    @contextlib.contextmanager
    def workspace(self) -> Iterator[Path]:
        (self.folder / "work").mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=self.folder / "work"))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def usage(self) -> dict[str, tuple[int, int]]:
        """The number of entries and of bytes in each section."""
        sizes = {section: [_size(path) for path in _children(self.folder / section)] for section in SECTIONS}
        return {section: (len(found), sum(found)) for section, found in sizes.items()}

    def prune(self, *, days: float, max_bytes: int | None = None) -> int:
        """Remove what was last used over `days` ago, then the oldest down to `max_bytes`. Returns bytes freed."""
        paths = (path for section in SECTIONS for path in _children(self.folder / section))
        entries = sorted((_last_used(path), _size(path), path) for path in paths)
        now, total, freed = time.time(), sum(size for _, size, _ in entries), 0
        for used, size, path in entries:
            if path.parent.name == "work" and now - used < 3600:  # a build may be running in it
                continue
            if now - used >= days * 86400 or (max_bytes is not None and total - freed > max_bytes):
                shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)
                freed += size
        for lock in _children(self.folder / "locks"):
            if now - _last_used(lock) > 86400:
                lock.unlink(missing_ok=True)
        return freed


def _write_checked(path: Path, value: object) -> None:
    write_atomically(path, json.dumps([key_of(value), value]).encode())


def _read_checked(path: Path) -> Any:
    try:
        checksum, value = json.loads(path.read_bytes())
    except (OSError, ValueError, TypeError):
        return None
    return value if checksum == key_of(value) else None


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _touch(path: Path) -> None:
    with contextlib.suppress(OSError):  # a read-only cache still answers
        os.utime(path)


def _last_used(path: Path) -> float:
    try:
        return path.lstat().st_mtime
    except OSError:
        return 0


def _size(path: Path) -> int:
    total = 0
    files = (os.path.join(parent, name) for parent, _, names in os.walk(path) for name in names)
    for file in files if path.is_dir() else [str(path)]:
        with contextlib.suppress(OSError):
            total += os.lstat(file).st_size
    return total
