"""What runs inside each Python process of a traced app.

It imports only the standard library, so that the app finds no module loaded that it did not ask for.
Compiling happens in a child process.
"""

from __future__ import annotations

from ...runtime import adapters, imports
from ..journal import Journal
from ..task import current_task
from .activity import Activities
from .own_command import note_own_command
from .start_up import hold_back_start_up
from .tracer import ProcessTracer
from .watch_binaries import watch_binaries
from .watch_files import FileWatcher
from .watch_hosts import watch_hosts
from .watch_metadata import watch_metadata
from .watch_modules import watch_modules
from .watch_suite import SuiteJournal, watch_suite
from .watch_tools import ToolWatcher


def start() -> None:
    """Start watching this process, and take over its libraries' loaders."""
    imports.stop_other_runtimes()
    task = current_task()
    is_test_suite = task.tested_packages is not None
    journal = SuiteJournal(task) if is_test_suite else Journal(task.spool)
    note_own_command(task, journal)

    activities = Activities()
    files = FileWatcher(task, journal, activities)
    files.start()
    watch_modules(journal, files)
    watch_metadata(journal)
    watch_binaries(journal)
    watch_hosts(journal)
    ToolWatcher(task, journal, activities).start()
    adapters.start_on_import(ProcessTracer(task, journal, activities))
    if is_test_suite:
        watch_suite(journal)
    hold_back_start_up(journal)
