"""The `glibc` setting."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ..errors import BuildError


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def check_glibc(limit: tuple[int, int] | None, files: Mapping[str, Path]) -> None:
    """Raise, naming them, if any of these files needs a newer glibc than `limit`."""
    if limit is None:
        return
    from .elf import read_elf

    floors = {name: facts.floor("GLIBC") for name, path in files.items() if (facts := read_elf(path))}
    if newer := [f"  {name}: {dotted(floor)}" for name, floor in sorted(floors.items()) if floor[:2] > limit]:
        raise BuildError(
            "\n".join([f'glibc is "{dotted(limit)}", and these files need a newer one:', *newer])
            + "\nBuild with a compiler and a Python made for that glibc; see docs/old-linux.md."
        )
