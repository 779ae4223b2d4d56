"""The pass that takes this machine's part out of the files that installers write.

pip lists in a RECORD its .pyc files and its scripts, whose digests depend on the environment's folder.
uv, pyenv and conda write Python's folder, which is often in a user's home, into sysconfig's data.
"""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from ..files import write_if_changed
from ..integrations import Kind
from .inventory import Inventory

_LINE_OF_THIS_MACHINE = re.compile(
    rb'"?(\.\./|/|[A-Z]:|__editable__|[^,]*(__pycache__/|\.pth,|direct_url\.json|uv_\w+\.json))'
)
_SYSTEM_PREFIXES = ("/", "/usr", "/usr/local")
_NO_PREFIX = b"/python"


def make_portable(inventory: Inventory, work: Path) -> None:
    for place, path in inventory.paths_of(Kind.FILE).items():
        if place.endswith(".dist-info/RECORD"):
            copy = work / "portable" / place
            write_if_changed(copy, _portable_record(path))
            inventory.files[place] = inventory.files[place]._replace(replacement=copy)
    for name, entry in inventory.modules.items():
        if name.startswith("_sysconfigdata") and entry.path is not None and entry.path.suffix == ".py":
            copy = work / "portable" / entry.path.name
            write_if_changed(copy, _without_pythons_folder(entry.path))
            inventory.modules[name] = entry._replace(replacement=copy)


def _portable_record(path: Path) -> bytes:
    lines = path.read_bytes().splitlines(keepends=True)
    return b"".join(line for line in lines if not _LINE_OF_THIS_MACHINE.match(line))


def _without_pythons_folder(path: Path) -> bytes:
    content = path.read_bytes()
    for folder in (os.path.realpath(sys.base_prefix), sys.base_prefix):
        if folder not in _SYSTEM_PREFIXES:
            content = content.replace(os.fsencode(folder), _NO_PREFIX)
    return content
