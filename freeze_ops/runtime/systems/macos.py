"""macOS."""

from __future__ import annotations

from .base import System


class MacOS(System):
    """On the run side it is a plain Unix. It has no NVIDIA driver, so asking for one simply fails."""
