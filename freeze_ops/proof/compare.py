"""Comparing what two sides of a run printed and wrote."""

from __future__ import annotations

import filecmp
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..config import Run
from ..files import file_digest
from ..runs import MOST_LINE_BYTES, matches_of
from .numbers import Allowance, relative_difference
from .sides import STREAMS, WRITTEN, Outcome

_MOST_SHOWN = 5
_SHOWN_WIDTH = 300
# Text has no control character but a tab, the ends of lines, and the escape that starts a colour.
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f]")


class Difference(NamedTuple):
    heading: str
    # The file that differs, under an outcome's folder.
    file: str
    # The number of its first line that does, or 0 if it was not compared as text.
    line: int = 0
    # Whether both sides wrote it, and it is not text.
    is_binary: bool = False

    @property
    def output(self) -> str:
        return self.file.removeprefix(f"{WRITTEN}/")


class Comparison:
    def __init__(self, run: Run, one: Outcome, other: Outcome, allowance: Allowance) -> None:
        self.differences: list[Difference] = []
        # The largest relative difference between two numbers that was allowed.
        self.largest = 0.0
        self.lines_compared = 0
        self.outputs_compared: list[str] = []
        self._outcomes = (one, other)
        self._allowance = allowance

        for stream in STREAMS:
            what = stream if run.match is None else f"those that match selects in {stream}"
            self.lines_compared += self._compare_lines(stream, what)
        names: set[str] = set()
        for pattern, outcome in itertools.product(run.outputs, self._outcomes):
            names |= output_files(outcome, pattern)
        for name in sorted(names):
            self._compare_output(name)

    def _compare_output(self, name: str) -> None:
        self.outputs_compared.append(name)
        file = f"{WRITTEN}/{name}"
        heading = f"the output {name} differs"
        one, other = (outcome.folder / file for outcome in self._outcomes)
        if one.is_symlink() or other.is_symlink() or not one.is_file() or not other.is_file():
            if _described(one) != _described(other):
                self.differences.append(Difference(heading, file))
        elif filecmp.cmp(one, other, shallow=False):
            return
        elif _is_text(one) and _is_text(other):
            self._compare_lines(file, f"the output {name}")
        else:
            heading += "; it is not text, so it is compared byte for byte"
            self.differences.append(Difference(heading, file, is_binary=True))

    def _compare_lines(self, file: str, what: str) -> int:
        """Note the first line of a file that differs, and return how many were compared."""
        number = 0
        pairs = itertools.zip_longest(*(_lines(outcome, file) for outcome in self._outcomes))
        for number, (one, other) in enumerate(pairs, start=1):
            difference = None
            if one is not None and other is not None:
                difference = relative_difference(one, other, self._allowance)
            if difference is None:
                self.differences.append(Difference(f"line {number} of {what} differs", file, number))
                break
            self.largest = max(self.largest, difference)
        return number


def output_files(outcome: Outcome, pattern: str) -> set[str]:
    """Return the files and links that one of a run's `outputs` stands for, with what the run wrote where those lead."""
    top = outcome.folder / WRITTEN
    files = set()
    seen = set()
    unread = [top / name for name in matches_of(pattern, top)]
    while unread:
        path = Path(os.path.normpath(unread.pop()))
        if path in seen or not path.is_relative_to(top) or not os.path.lexists(path):
            continue
        seen.add(path)
        if path.is_symlink():
            unread.append(path.parent / path.readlink())
        elif path.is_dir():
            unread += path.iterdir()
            continue
        files.add(path.relative_to(top).as_posix())
    return files


# Showing differences.


def side_by_side(heading: str, values: dict[str, str]) -> str:
    """Return a heading, and under it each side's value."""
    width = max(map(len, values)) + 1
    return "\n".join([heading, *(f"  {side + ':':{width}} {value}" for side, value in values.items())])


def show_differences(differences: Sequence[Difference], outcomes: Sequence[Outcome]) -> list[str]:
    """Return the first few differences, each with what every one of these sides has there."""
    shown = []
    for difference in differences[:_MOST_SHOWN]:
        if difference.line:
            values = _shown_lines([_line_of(outcome, difference) for outcome in outcomes])
        else:
            values = [_described(outcome.folder / difference.file) for outcome in outcomes]
        sides = [outcome.side for outcome in outcomes]
        shown.append(side_by_side(difference.heading, dict(zip(sides, values, strict=True))))
    if len(differences) > _MOST_SHOWN:
        shown.append(f"{len(differences) - _MOST_SHOWN} more outputs differ")
    return shown


def _line_of(outcome: Outcome, difference: Difference) -> bytes | None:
    if not (outcome.folder / difference.file).is_file():
        return None
    return next(itertools.islice(_lines(outcome, difference.file), difference.line - 1, None), None)


def _shown_lines(lines: list[bytes | None]) -> list[str]:
    """Return each line, or of long ones the part where they leave each other."""
    present = [line or b"" for line in lines]
    start = 0
    if max(map(len, present)) > _SHOWN_WIDTH:
        start = max(0, len(os.path.commonprefix(present)) - _SHOWN_WIDTH // 2)  # noqa: RUF071
    shown = []
    for line in lines:
        if line is None:
            shown.append("(no such line)")
        else:
            text = line[start : start + _SHOWN_WIDTH].decode(errors="replace").rstrip("\r\n")
            shown.append(f"...{text}" if start else text)
    return shown


def _described(path: Path) -> str:
    if path.is_symlink():
        return f"a link to {path.readlink()}"
    if not path.is_file():
        return "not written"
    return f"{path.stat().st_size:,} bytes, SHA-256 {file_digest(path)[:12]}"


# Reading.


def _lines(outcome: Outcome, file: str) -> Iterator[bytes]:
    with open(outcome.folder / file, "rb") as opened:
        while line := opened.readline(MOST_LINE_BYTES + 1):
            yield line


def _is_text(path: Path) -> bool:
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            if _NOT_TEXT.search(block):
                return False
    return True
