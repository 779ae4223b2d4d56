"""LD_LIBRARY_PATH under PyInstaller: this process must start with the bundle on it, and no child may inherit that."""

import os
import sys

_VARIABLE = "LD_LIBRARY_PATH"
# The dynamic loader splits the variable at the first two, and expands the third.
_SPECIAL = ":;$"


def restore(bundle: str) -> None:
    """Give the variable back the value that the app was started with. The dynamic loader has read it already.

    The bootloader sets it only in the first process, and sets it wrongly in a folder such as 2026-01-05T10:30.
    In both cases the app starts again with the right value.
    """
    spelled = _spelled_for_loader(bundle)
    value = f"{os.environ.get(_VARIABLE, '')}:"
    users = value.removeprefix(f"{spelled}:").removeprefix(f"{bundle}:").removesuffix(":")
    if spelled and not value.startswith(f"{spelled}:"):
        os.environ[_VARIABLE] = f"{spelled}:{users}" if users else spelled
        os.execv(sys.executable, sys.argv)
    if users:
        os.environ[_VARIABLE] = users
    else:
        os.environ.pop(_VARIABLE, None)


def _spelled_for_loader(folder: str) -> str:
    """Return a path that the dynamic loader takes for this folder, or "" if there is none."""
    if set(folder).isdisjoint(_SPECIAL):
        return folder
    relative = os.path.relpath(folder, os.path.dirname(sys.executable))
    return f"$ORIGIN/{relative}" if set(relative).isdisjoint(_SPECIAL) else ""
