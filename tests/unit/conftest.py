import sys

import pytest
from hypothesis import HealthCheck, settings

from freeze_ops import runtime
from freeze_ops.runtime import adapters, imports, session

# Seeded and quick: every run tries the same examples.
settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture
def fresh_runtime(monkeypatch):
    """The runtime as it is before it starts, whatever the test then does to it."""
    state = [
        (runtime, {"_pack": None, "_bundled_pack": None, "_session": None, "_strict": True}),
        (imports, {"_before": {}, "_after": {}}),
        (adapters, {"_started": {}, "_tracer": None, "ADAPTERS": {}}),
        (session, {"LOADED": [], "_modules": {}, "_logged_misses": set()}),
    ]
    for module, values in state:
        for name, value in values.items():
            monkeypatch.setattr(module, name, value)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    return runtime
