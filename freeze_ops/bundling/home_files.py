"""Files under the home folder, which `include-files` names as ~/PATH. runtime/home_files.py places them."""

from __future__ import annotations

import glob
import json
import os
from pathlib import Path

from .. import private
from ..config import Settings
from ..errors import SettingsError
from ..integrations import Claim
from ..phrases import some_of

HOME = "~/"
# Under the home folder, these hold what programs have downloaded. Any other dot folder may hold the author's settings.
_PROGRAMS_CACHES = ("~/.cache/", "~/.local/share/")
# A file of this size in such a dot folder is no setting.
_LEAST_BYTES_OF_DATA = 1 << 20


def named_at_home(settings: Settings) -> dict[str, Claim]:
    """Return the files and folders that the setting names, from the home folder. Only its own name brings a key."""
    named = {}
    for pattern in settings.include_files:
        pattern = pattern.replace("\\", "/")
        if not pattern.startswith(HOME):
            continue
        name = Path(os.path.normpath(pattern.removeprefix(HOME) or ".")).as_posix()
        if name.partition("/")[0] in ("", ".", "..", "*", "**"):
            raise SettingsError(f"include-files has {pattern}.\nName a file or a folder inside the home folder.")
        matches = [name] if (Path.home() / name).exists() else glob.glob(name, root_dir=Path.home(), recursive=True)
        if not matches:
            raise SettingsError(f"include-files has {pattern}, which matches nothing in {Path.home()}.")
        for match in matches:
            is_own_name = match == name and (Path.home() / name).is_file()
            named[Path(match).as_posix()] = Claim.NAMED if is_own_name else Claim.IN_NAMED_FOLDER
    return named


def is_included_from_home(settings: Settings, name: str) -> bool:
    """Return whether the setting brings a file, or some of a folder that ends in a slash."""
    for top in named_at_home(settings):
        if f"{name}/".startswith(f"{HOME}{top}/") or (name.endswith("/") and f"{HOME}{top}".startswith(name)):
            return True
    return False


def may_be_advised_from_home(name: str) -> bool:
    """Return whether a file or folder seems to be a program's data, and nothing of the author's own."""
    if not name.startswith(HOME):
        return False
    path = Path.home() / name.removeprefix(HOME)
    if private.looks_like_a_credential(name, path) or private.is_dot_file(path.name):
        return False
    is_large = path.is_file() and path.stat().st_size >= _LEAST_BYTES_OF_DATA
    return name.startswith(_PROGRAMS_CACHES) or not private.is_dot_file(name) or is_large


def advice_on_home_files(settings: Settings, names: list[str]) -> str:
    line = json.dumps([*settings.include_files, *(name.rstrip("/") for name in names)], ensure_ascii=False)
    return (
        f"the app read {some_of(names)}, which a customer's machine will not have. To bundle that, set "
        f"include-files = {line} under [tool.freeze-ops]. Put one that it does without in exclude-files."
    )
