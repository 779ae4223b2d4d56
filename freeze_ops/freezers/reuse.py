"""Giving a new bundle the large files of the last one, where they have not changed, and not copying them again."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from ..files import changed_ns, write_atomically

# A smaller file is copied in no time.
LEAST_BYTES = 8 << 20
_real_copy = shutil.copyfile


class Copier:
    def __init__(self, destination: Path, earlier: Sequence[Path], notes_file: Path) -> None:
        """Bundles are made in `destination`, and earlier ones may have been moved to one of the folders `earlier`."""
        self._destination = destination
        self._earlier = earlier
        self._notes_file = notes_file
        # For each file under the destination, what its source and its copy were like.
        self._notes: dict[str, object] = {}
        with contextlib.suppress(OSError, ValueError, TypeError):
            self._notes = dict(json.loads(notes_file.read_bytes()))

    def copy(self, source: str | Path, target: str | Path) -> None:
        source, target = Path(source), Path(target)
        if source.stat().st_size < LEAST_BYTES or not target.is_relative_to(self._destination):
            _real_copy(source, target)
            return
        name = target.relative_to(self._destination).as_posix()
        source_state = [str(source), *_state_of(source), changed_ns(source.stat())]
        if not self._link_to_earlier_copy(name, source_state, target):
            _real_copy(source, target)
        self._notes[name] = [source_state, _state_of(target)]
        write_atomically(self._notes_file, json.dumps(self._notes).encode())

    def _link_to_earlier_copy(self, name: str, source_state: object, target: Path) -> bool:
        for folder in self._earlier:
            with contextlib.suppress(OSError):  # it is not there, or is on another file system
                if self._notes.get(name) == [source_state, _state_of(folder / name)]:
                    os.link(folder / name, target)
                    return True
        return False


def _state_of(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ino]
