"""The variables that make a Python process trace itself. Every traced process imports this as it starts."""

from __future__ import annotations

import os
from collections.abc import Mapping

_INHERITED = ("FREEZE_OPS_TRACE", "FREEZE_OPS_CACHE")
_STARTUP = os.path.join(os.path.dirname(__file__), "startup")


def traced(environment: Mapping[str, str]) -> dict[str, str]:
    """`environment` with our sitecustomize first on its path, and this process's task and cache if it has none."""
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    search_path = os.pathsep.join(filter(None, [_STARTUP, str(environment.get("PYTHONPATH", ""))]))
    return {**inherited, **environment, "PYTHONPATH": search_path}
