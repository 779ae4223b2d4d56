"""Finding room for what a run writes, which may be gigabytes. A temporary folder is often far smaller."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..cache import Cache, key_of
from ..files import remove_tree

# Of the folders that have this much free, the first will do.
_PLENTY_BYTES = 20 << 30


@contextlib.contextmanager
def roomy_folder() -> Iterator[Path]:
    """Provide an empty folder, in our cache unless a temporary folder has more room, and remove it afterwards."""
    parent = max([Cache().folder / "work", Path("/var/tmp"), Path(tempfile.gettempdir())], key=_room_in)
    folder = Path(tempfile.mkdtemp(prefix=f"{key_of('work')}-", dir=parent)).resolve()
    try:
        yield folder
    finally:
        remove_tree(folder)


def _room_in(folder: Path) -> int:
    try:
        if folder.name == "work":
            folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return -1
    return min(shutil.disk_usage(folder).free, _PLENTY_BYTES)
