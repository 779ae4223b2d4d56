"""Everything on the run side that differs by operating system, with one class for each."""

import sys

from .base import System

__all__ = ["SYSTEM", "System"]

if sys.platform == "win32":
    from .windows import Windows as ThisSystem
elif sys.platform == "darwin":
    from .macos import MacOS as ThisSystem
else:
    from .linux import Linux as ThisSystem

SYSTEM: System = ThisSystem()
