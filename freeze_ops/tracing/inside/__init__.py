"""What runs inside each Python process of a traced app.

It imports only the standard library, so that the app finds no module loaded that it did not ask for.
Compiling happens in a child process.
"""

from __future__ import annotations

import os

from ...runtime import adapters, imports
from ..journal import Journal
from ..task import current_task
from .activity import Activities
from .start_up import hold_back_start_up
from .tracer import ProcessTracer
from .watch_binaries import watch_binaries
from .watch_files import FileWatcher
from .watch_metadata import watch_metadata
from .watch_modules import watch_modules
from .watch_tools import ToolWatcher


def start() -> None:
    """Start watching this process, and take over its libraries' loaders."""
    imports.stop_other_runtimes()
    task = current_task()
    journal = Journal(task.spool)
    journal.announce_process()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=journal.announce_process)

    activities = Activities()
    files = FileWatcher(task, journal, activities)
    files.start()
    watch_modules(journal, files)
    watch_metadata(journal)
    watch_binaries(journal)
    ToolWatcher(task, journal, activities).start()
    adapters.start_on_import(ProcessTracer(task, journal, activities))
    hold_back_start_up(journal)
