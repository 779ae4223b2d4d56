"""`verify --keep`: saving what the frozen app wrote, in a folder that holds nothing of anyone else's."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path

from ..errors import SettingsError
from ..files import file_states, remove_files, write_atomically

# Lists what an earlier `verify` put in the folder, which a later one may replace.
_LIST = ".freeze-ops-kept.json"


def check_keepable(folder: Path) -> None:
    """Refuse a folder unless it is new, empty, or as an earlier `verify --keep` left it."""
    if not os.path.lexists(folder):
        return
    if not folder.is_dir():
        raise SettingsError(f"{folder} is not a folder.\nGive --keep a new or empty one.")
    try:
        kept = dict(json.loads((folder / _LIST).read_bytes()))
    except (OSError, ValueError, TypeError):
        kept = {}
    for name, state in _states(folder).items():
        if kept.get(name) != state:
            raise SettingsError(
                f"{folder} holds other files, such as {name}.\nNothing was changed. Give --keep a new or empty folder."
            )


def keep(written: dict[str, Path], folder: Path) -> None:
    """Move runs' working folders into a folder, each under its key. The key "" is the folder itself."""
    check_keepable(folder)  # again, since a run can take hours
    folder.mkdir(parents=True, exist_ok=True)
    remove_files(folder, _states(folder), folder)
    for name, source in written.items():
        for file in file_states(source):
            (folder / name / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source / file, folder / name / file)
    write_atomically(folder / _LIST, json.dumps(_states(folder)).encode())


def _states(folder: Path) -> dict[str, str]:
    states = file_states(folder)
    states.pop(_LIST, None)
    return states
