"""Comparing what the unfrozen and the frozen app printed and wrote. Each difference shows both sides."""

from __future__ import annotations

import filecmp
import glob
import itertools
import math
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from ...files import file_digest
from .process import MOST_LINE_BYTES

_NUMBER = re.compile(rb"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")
_MOST_SHOWN = 5
_SHOWN_WIDTH = 300


def both_sides(heading: str, unfrozen: object, frozen: object) -> str:
    return f"{heading}\n  unfrozen: {unfrozen}\n  frozen:   {frozen}"


def lines_agree(unfrozen: bytes, frozen: bytes, tolerance: float) -> bool:
    """Return whether two lines are the same but for numbers that are within `tolerance`, absolute or relative."""
    if unfrozen == frozen or not tolerance:
        return unfrozen == frozen
    left, right = _NUMBER.split(unfrozen), _NUMBER.split(frozen)
    # Columns of numbers are padded to fit, so spaces may differ along with them.
    if len(left) != len(right) or list(map(bytes.split, left[::2])) != list(map(bytes.split, right[::2])):
        return False
    for one, other in zip(left[1::2], right[1::2], strict=True):
        if one != other and not math.isclose(float(one), float(other), rel_tol=tolerance, abs_tol=tolerance):
            return False
    return True


def text_difference(what: str, unfrozen: Path, frozen: Path, tolerance: float) -> str:
    """Return the first lines at which two files differ, or ""."""
    with open(unfrozen, "rb") as left, open(frozen, "rb") as right:
        for number, (one, other) in enumerate(itertools.zip_longest(_lines(left), _lines(right)), start=1):
            if one is None or other is None or not lines_agree(one, other, tolerance):
                return both_sides(f"line {number} of {what} differs", _shown(one, other), _shown(other, one))
    return ""


def count_lines(path: Path) -> int:
    with open(path, "rb") as file:
        return sum(1 for _ in _lines(file))


def output_files(folder: Path, pattern: str) -> set[str]:
    """Return the files that one of a run's `outputs` stands for: itself, all under it, or what a pattern matches."""
    names = [pattern] if (folder / pattern).exists() else glob.glob(pattern, root_dir=folder, recursive=True)
    files = set()
    for name in names:
        for path in (folder / name, *(folder / name).rglob("*")):
            if path.is_file():
                files.add(path.relative_to(folder).as_posix())
    return files


def output_differences(outputs: Sequence[str], unfrozen: Path, frozen: Path, tolerance: float) -> list[str]:
    """Return how the outputs in two working folders differ."""
    differences = []
    names: set[str] = set()
    for pattern in outputs:
        found = output_files(unfrozen, pattern) | output_files(frozen, pattern)
        if not found:
            differences.append(f"neither app wrote the output {pattern}.\nCorrect outputs.")
        names |= found
    for name in sorted(names):
        difference = _file_difference(name, unfrozen / name, frozen / name, tolerance)
        if difference:
            differences.append(difference)
    if len(differences) > _MOST_SHOWN:
        differences[_MOST_SHOWN:] = [f"{len(differences) - _MOST_SHOWN} more outputs differ"]
    return differences


def _file_difference(name: str, unfrozen: Path, frozen: Path, tolerance: float) -> str:
    if not unfrozen.is_file() or not frozen.is_file():
        return both_sides(f"the output {name} differs", _described(unfrozen), _described(frozen))
    if filecmp.cmp(unfrozen, frozen, shallow=False):
        return ""
    if _is_text(unfrozen) and _is_text(frozen):
        return text_difference(f"the output {name}", unfrozen, frozen, tolerance)
    heading = f"the output {name} differs; it is not text, so it is compared byte for byte"
    return both_sides(heading, _described(unfrozen), _described(frozen))


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    while line := file.readline(MOST_LINE_BYTES + 1):
        yield line


def _is_text(path: Path) -> bool:
    with open(path, "rb") as file:
        return b"\0" not in file.read(8192)


def _described(path: Path) -> str:
    if not path.is_file():
        return "not written"
    return f"{path.stat().st_size:,} bytes, SHA-256 {file_digest(path)[:12]}"


def _shown(line: bytes | None, other: bytes | None) -> str:
    """Return a line, or of a long one the part where it leaves the other."""
    if line is None:
        return "(no such line)"
    start = 0
    if len(line) > _SHOWN_WIDTH:
        start = max(0, len(os.path.commonprefix([line, other or b""])) - _SHOWN_WIDTH // 2)  # noqa: RUF071
    text = line[start : start + _SHOWN_WIDTH].decode(errors="replace").rstrip("\r\n")
    return f"...{text}" if start else text
