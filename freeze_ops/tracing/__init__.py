"""`freeze-ops trace`. run.py starts the app, and process/ runs inside each of its Python processes.

Every traced process imports this file, so it leaves importing the build side until a name is asked for.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .declared import check_inputs, resolve_run, why_out_of_date
    from .launch import Launch
    from .program import Program, find_program
    from .run import TraceResult, trace_command, trace_runs

# The module that has each name.
_ON_DEMAND = {
    "check_inputs": "declared",
    "resolve_run": "declared",
    "why_out_of_date": "declared",
    "Launch": "launch",
    "Program": "program",
    "find_program": "program",
    "TraceResult": "run",
    "trace_command": "run",
    "trace_runs": "run",
}
__all__ = [
    "Launch",
    "Program",
    "TraceResult",
    "check_inputs",
    "find_program",
    "resolve_run",
    "trace_command",
    "trace_runs",
    "why_out_of_date",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _ON_DEMAND:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_ON_DEMAND[name]}"), name)
