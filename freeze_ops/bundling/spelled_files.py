"""Finding the project's files that the app's code names, and that the bundle lacks. No run need have read them."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from ..config import PYPROJECT, TRACE_RECORD
from ..installed import Owner
from ..private import is_private
from ..record import FROM_WORKING_FOLDER
from .included import is_excluded
from .plan import Plan

_NOT_DATA = ("build", "dist", "tests", "test", "node_modules", "__pycache__", PYPROJECT, TRACE_RECORD)
_MOST_SEARCHED = 20_000
_LONGEST_PATH = 200


def files_spelled_out(plan: Plan, shipped: Collection[Path]) -> list[str]:
    """Return each file outside the packages whose name is in a string, or whose folder ends one, as in `locale/`."""
    names, folders = set(), set()
    for module in plan.app.own_modules:
        for node in module.nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and len(node.value) < _LONGEST_PATH:
                *parents, name = re.split(r"[/\\]", node.value)
                names.add(name)
                folders.update(parents[-1:] if not name or not name[0].isalnum() else [])

    were_read = {name.removeprefix(FROM_WORKING_FOLDER) for name in plan.used.not_bundled}
    spelled = []
    for path in _project_files(plan):
        is_spelled = (path.suffix and path.name in names) or (
            path.parent != plan.app.root and path.parent.name in folders
        )
        if not is_spelled or path in shipped or path.suffix == ".py":
            continue
        name = path.relative_to(plan.app.root).as_posix()
        is_settled = name in were_read or is_excluded(plan.settings, name) or is_private(name, path)
        if not is_settled and plan.owners.of(path).owner is Owner.APP:
            spelled.append(name)
    return spelled


def _project_files(plan: Plan) -> Iterator[Path]:
    count = 0
    for parent, folders, names in os.walk(plan.app.root):
        ownership = plan.owners.of(parent)
        if (
            ownership.owner is not Owner.APP
            or ownership.is_in_package
            or "pyvenv.cfg" in names
            or count > _MOST_SEARCHED
        ):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if name not in _NOT_DATA and not name.startswith("."))
        count += len(names) + 1
        yield from (Path(parent, name) for name in sorted(names) if name not in _NOT_DATA)
