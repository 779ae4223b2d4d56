"""Comparing two lines of text whose numbers may differ a little."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

# A number that stands by itself: not digits in a word, as in a digest, and not a part of a version such as 1.2.3.
_NUMBER = re.compile(rb"(?<![\w.])([-+]?(?:\d{1,400}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,3})?)(?!\.?\w)")
_WHOLE = re.compile(rb"[-+]?\d+\.?")
# How far a number of the plain app's may be from that of our builds, which may round differently.
_ROUNDING = 1e-3


class Allowance(NamedTuple):
    """How far two numbers may differ. Either limit will do."""

    relative: float = 0
    absolute: float = 0

    @classmethod
    def of(cls, tolerance: float) -> Allowance:
        return cls(tolerance, tolerance)

    def with_rounding(self) -> Allowance:
        return self._replace(relative=max(self.relative, _ROUNDING))


def relative_difference(one: bytes, other: bytes, allowance: Allowance) -> float | None:
    """Return the most by which two lines' numbers differ, or None if the lines differ by more than is allowed."""
    if one == other:
        return 0
    if allowance == Allowance():
        return None
    left, right = _NUMBER.split(one), _NUMBER.split(other)
    if len(left) != len(right) or left[1::2] == right[1::2]:
        return None
    # Columns of numbers are padded to fit, so spaces may differ along with them.
    if list(map(_words_of, left[::2])) != list(map(_words_of, right[::2])):
        return None
    largest = 0.0
    for pair in zip(left[1::2], right[1::2], strict=True):
        difference = _difference_of(*pair, allowance)
        if difference is None:
            return None
        largest = max(largest, difference)
    return largest


def _difference_of(one: bytes, other: bytes, allowance: Allowance) -> float | None:
    if one == other:
        return 0
    left: float
    right: float
    if _WHOLE.fullmatch(one) and _WHOLE.fullmatch(other):  # a count is not rounded
        left, right = int(one.rstrip(b".")), int(other.rstrip(b"."))
        is_allowed = abs(left - right) <= allowance.absolute
    else:
        left, right = float(one), float(other)
        is_close = math.isclose(left, right, rel_tol=allowance.relative, abs_tol=allowance.absolute)
        is_allowed = is_close and math.isfinite(left)
    if not is_allowed:
        return None
    return abs(left - right) / (max(abs(left), abs(right)) or 1)


def _words_of(text: bytes) -> list[bytes]:
    return list(filter(None, text.split(b" ")))
