"""What runs inside each Python process of a traced app."""

from __future__ import annotations

from ...runtime import adapters, imports
from ..task import current_task
from .observer import Observer
from .tracer import ProcessTracer


def start() -> None:
    """Start watching this process, and take over its libraries' loaders."""
    imports.stop_other_runtimes()
    observer = Observer()
    observer.start()
    adapters.start_on_import(ProcessTracer(current_task(), observer))
