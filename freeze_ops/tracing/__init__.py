"""`freeze-ops trace`. run.py starts the app, and process/ runs inside each of its Python processes.

Every traced process imports this file, so it leaves importing the build side until `trace` is called.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..reporter import Reporter
    from .run import TraceResult

__all__ = ["trace"]


def trace(command: Sequence[str], reporter: Reporter, *, fresh: bool = False) -> TraceResult:
    """Run an app and add what it loads to its record. `command` is what would follow `python`."""
    from .run import trace_command

    return trace_command(command, reporter, fresh=fresh)
