"""Doing one run of an app, for the trace and for the proof.

program.py     what a run's command starts
variables.py   the variables that it gets
scope.py       what it may see, and what it must leave as it was
shelter.py     keeping its writes from those, by overlay.py or by mirror.py
unfrozen.py    starting it with this Python
sandbox.py     starting its bundle, with bubblewrap.py and emulation.py
running.py     running its job.py, with supervisor.py, which ends all its processes
service.py     doing that for a service, with client.py and network.py
"""

from .client import open_service
from .emulation import model_for
from .job import Ending, Job, Service
from .machine import machine_kind
from .program import DEFAULT_TIMEOUT, Program, ResolvedRun, check_inputs, find_program, resolve_run
from .running import run_job
from .sandbox import FrozenResult, Report, Sandbox, why_no_sandbox
from .scope import hidden_paths, matches_of, stale_outputs
from .service import SECONDS_TO_STOP
from .shelter import Shelter
from .streams import MOST_LINE_BYTES, Capture, Echo, Listener, echo_to_our_streams
from .unfrozen import unfrozen_job, unfrozen_shelter
from .variables import plain_variables
from .written import collect_written

__all__ = [
    "DEFAULT_TIMEOUT",
    "MOST_LINE_BYTES",
    "SECONDS_TO_STOP",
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
    "Service",
    "Shelter",
    "check_inputs",
    "collect_written",
    "echo_to_our_streams",
    "find_program",
    "hidden_paths",
    "machine_kind",
    "matches_of",
    "model_for",
    "open_service",
    "plain_variables",
    "resolve_run",
    "run_job",
    "stale_outputs",
    "unfrozen_job",
    "unfrozen_shelter",
    "why_no_sandbox",
]
