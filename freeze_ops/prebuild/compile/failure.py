"""Saying what went wrong in a compile or a link."""

from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from ...cache import Cache
from ...record import GENERATED
from .steps import Step

_ERROR_LINE = re.compile(r"\berror\b|undefined reference|cannot find|No space left|\bfatal\b|Killed", re.IGNORECASE)


class Failed(NamedTuple):
    step: Step
    first_errors: str
    log: Path


def describe_failure(cache: Cache, step: Step, status: int, printed: str) -> Failed:
    """Log all that a tool printed, with the user's own paths in it, and pick out its first errors."""
    legend = ""
    for name, folder in step.links.folders:
        printed = re.sub(rf"(?<![\w/])({GENERATED}/\.\./)?{name}/", str(folder).replace("\\", "/") + "/", printed)
        legend += f"# {name} is {folder}\n"
    log = cache.write_log(f"{step.op_name}-{step.key[:8]}", f"{legend}{shlex.join(step.command)}\n\n{printed}")

    lines = printed.strip().splitlines()
    errors = list(filter(_ERROR_LINE.search, lines))
    shown = errors[:5] or lines[-5:] or [f"status {status}"]
    return Failed(step, "\n".join(f"  {line[:400]}" for line in shown), log)
