"""Knowing before shipping: `freeze-ops inspect` and `freeze-ops verify`."""

from .bundle import open_app, open_bundle
from .inspect import inspect_bundle
from .proof.finding import Finding
from .verify import Request, verify

__all__ = ["Finding", "Request", "inspect_bundle", "open_app", "open_bundle", "verify"]
