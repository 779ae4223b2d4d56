"""Front ends. Each only carries out a plan from `bundling`: it places a pack and starts the runtime.

Each of the others needs its own freezer installed, and is imported by that freezer or its user.
"""

from .pyinstaller.command import run_pyinstaller
from .wheel import WheelName, name_wheel, write_wheel

__all__ = ["WheelName", "name_wheel", "run_pyinstaller", "write_wheel"]
