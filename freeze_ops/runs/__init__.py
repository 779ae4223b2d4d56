"""Doing one run of an app, for the trace and for the proof.

program.py     what a run's command starts
variables.py   the variables that it gets
scope.py       what it may see, and what it must leave as it was
shelter.py     keeping its writes from those, by overlay.py or by mirror.py
unfrozen.py    starting it with this Python
sandbox.py     starting its bundle, with bubblewrap.py and emulation.py
supervisor.py  waiting for it, and ending all its processes
"""

from .bubblewrap import SYSTEM_FOLDERS
from .emulation import model_for
from .machine import machine_kind
from .program import Program, ResolvedRun, check_inputs, find_program, resolve_run
from .sandbox import FrozenResult, Report, Sandbox, why_no_sandbox
from .scope import hidden_paths, matches_of, stale_outputs
from .shelter import Shelter
from .streams import MOST_LINE_BYTES, Capture, Echo, Listener
from .supervisor import Ending, Job, run_job
from .unfrozen import unfrozen_job, unfrozen_shelter
from .variables import plain_variables
from .written import collect_written

__all__ = [
    "MOST_LINE_BYTES",
    "SYSTEM_FOLDERS",
    "Capture",
    "Echo",
    "Ending",
    "FrozenResult",
    "Job",
    "Listener",
    "Program",
    "Report",
    "ResolvedRun",
    "Sandbox",
    "Shelter",
    "check_inputs",
    "collect_written",
    "find_program",
    "hidden_paths",
    "machine_kind",
    "matches_of",
    "model_for",
    "plain_variables",
    "resolve_run",
    "run_job",
    "stale_outputs",
    "unfrozen_job",
    "unfrozen_shelter",
    "why_no_sandbox",
]
