"""The pass that takes this machine's part out of each distribution's RECORD.

pip lists there its .pyc files and the scripts that it wrote, whose digests depend on the environment's folder.
"""

from __future__ import annotations

import re
from pathlib import Path

from ..files import write_if_changed
from ..integrations import Kind
from .inventory import Inventory

_OF_THIS_MACHINE = re.compile(
    rb'"?(\.\./|/|[A-Z]:|__editable__|[^,]*(__pycache__/|\.pth,|direct_url\.json|uv_\w+\.json))'
)


def make_records_portable(inventory: Inventory, work: Path) -> None:
    for place, path in inventory.paths_of(Kind.FILE).items():
        if place.endswith(".dist-info/RECORD"):
            lines = path.read_bytes().splitlines(keepends=True)
            kept = [line for line in lines if not _OF_THIS_MACHINE.match(line)]
            write_if_changed(work / "records" / place, b"".join(kept))
            inventory.files[place] = inventory.files[place]._replace(replacement=work / "records" / place)
