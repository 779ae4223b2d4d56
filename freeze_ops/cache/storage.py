"""The cache's folder. Nothing in it names its own location, and everything is checked as it is read.

steps/KEY/STATE/   one compile or link: KEY is its command, STATE the files that it turned out to read
answers/KEY        what a probe or an audit found
packs/             packs that were built for `freeze_ops.load`, a trace or a wheel
freezes/           what earlier PyInstaller builds depended on
logs/, locks/, work/
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..files import file_digest, write_atomically
from .keys import key_of
from .locks import locked

_OUTPUT = "output"
_ENTRY = "entry.json"


def cache_folder() -> Path:
    """Return `$FREEZE_OPS_CACHE`, or else our folder in the user's cache."""
    chosen = os.environ.get("FREEZE_OPS_CACHE")
    if chosen:
        return Path(os.path.expanduser(chosen)).absolute()
    import platformdirs

    return platformdirs.user_cache_path("freeze-ops", appauthor=False)


class Output(NamedTuple):
    """The file that a compile or a link made."""

    path: Path
    sha256: str
    # Each file that the step read, as it named it, with its digest; "" for one that must stay absent.
    reads: Mapping[str, str]


class Cache:
    def __init__(self) -> None:
        # The version is the layout's, so releases that share a folder never misread each other.
        self.folder = cache_folder() / "v1"

    def find(self, key: str, digest_of: Callable[[str], str]) -> Output | None:
        """Return the output of an earlier run of a step, if the files that it read are as they were."""
        for state in children(self.folder / "steps" / key):
            entry = _read_checked(state / _ENTRY)
            if entry is None or not _reads_hold(entry["reads"], digest_of):
                continue
            if file_digest(state / _OUTPUT) == entry["sha256"]:
                _mark_used(state.parent)
                return Output(state / _OUTPUT, entry["sha256"], entry["reads"])
        return None

    def store(self, key: str, output: Path, reads: Mapping[str, str]) -> Output:
        """Keep a copy of a step's output, with the digests of the files that it read."""
        state = self.folder / "steps" / key / key_of(reads)
        sha256 = file_digest(output)
        write_atomically(state / _OUTPUT, output.read_bytes(), executable=True)
        _write_checked(state / _ENTRY, {"sha256": sha256, "reads": reads})
        return Output(state / _OUTPUT, sha256, reads)

    def recall(self, key: str) -> Any:
        """Return the JSON data that `remember` was given, or None."""
        path = self.folder / "answers" / key
        answer = _read_checked(path)
        if answer is not None:
            _mark_used(path)
        return answer

    def remember(self, key: str, answer: object) -> None:
        """Keep JSON data that was slow to find out."""
        _write_checked(self.folder / "answers" / key, answer)

    def lock(self, key: str, give_up: Callable[[], bool] | None = None) -> contextlib.AbstractContextManager[None]:
        """Keep other builds from working on the same key."""
        return locked(self.folder / "locks" / key, give_up)

    def write_log(self, name: str, text: str) -> Path:
        """Keep what a failed tool printed, and return where."""
        path = self.folder / "logs" / f"{name}.log"
        write_atomically(path, text.encode(errors="replace"))
        return path

    @contextlib.contextmanager
    def workspace(self) -> Iterator[Path]:
        """Provide an empty folder, and remove it afterwards."""
        (self.folder / "work").mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=self.folder / "work"))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def children(folder: Path) -> list[Path]:
    """Return what is in a folder, which need not exist."""
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _reads_hold(reads: Mapping[str, str], digest_of: Callable[[str], str]) -> bool:
    return all(digest_of(name) == digest for name, digest in reads.items())


def _write_checked(path: Path, value: object) -> None:
    write_atomically(path, json.dumps([key_of(value), value]).encode())


def _read_checked(path: Path) -> Any:
    """Return what `_write_checked` wrote, or None if that is missing or damaged."""
    try:
        checksum, value = json.loads(path.read_bytes())
    except (OSError, ValueError, TypeError):
        return None
    if checksum != key_of(value):
        return None
    return value


def _mark_used(path: Path) -> None:
    with contextlib.suppress(OSError):  # a read-only cache still answers
        os.utime(path)
