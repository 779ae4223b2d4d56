"""Noting what a Python process that the app started was told to run, since in a bundle that is the app itself."""

from __future__ import annotations

import json
import os
import re
import sys

from ...runtime import commands
from ..events import ChildPython, Explained, Unseen
from ..journal import Journal
from ..task import TASK_VARIABLE, Task


def note_own_command(task: Task, journal: Journal) -> None:
    os.environ[TASK_VARIABLE] = json.dumps(task._replace(is_child=True))
    command = commands.parse(sys.orig_argv[1:])
    if task.is_child and command is not None and command.kind == commands.STDIN:
        journal.add(Unseen("the code that a child Python read from its input, which a bundle will not run"))
    if command is None or not command.target:
        return
    target = command.target
    if command.kind == commands.SCRIPT:
        target = os.path.abspath(target)
        journal.add(Explained(target))
    elif command.kind == commands.TEXT:
        if re.search(
            r"from multiprocessing\.(spawn|resource_tracker|forkserver) import", target
        ):  # any bundle can start those
            return
        target = commands.digest_of(target, [task.script_folder, *sys.path])
    if task.is_child:
        journal.add(ChildPython(command.kind, target))
