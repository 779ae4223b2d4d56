"""Knowing before shipping: `freeze-ops inspect` and `freeze-ops verify`."""

from .bundle import open_bundle
from .inspect import inspect_bundle
from .verify import verify

__all__ = ["inspect_bundle", "open_bundle", "verify"]
