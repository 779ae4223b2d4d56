"""The Pythons and torch releases that were asked for."""

from __future__ import annotations

import itertools
import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from ...errors import SettingsError
from ...installed import version_of


class Combination(NamedTuple):
    python: str
    torch: str

    def __str__(self) -> str:
        return f"Python {self.python}, torch {self.torch}"


def combinations_of(pythons: Sequence[str] | None, torches: Sequence[str] | None) -> list[Combination]:
    """Return every pair. Each list's items may hold commas, and one that is None means what is installed here."""
    python_versions = _items("--python", pythons or ["{}.{}".format(*sys.version_info)])
    torch_versions = _items("--torch", torches or [version_of("torch") or ""])
    for python in python_versions:
        if not re.fullmatch(r"3\.[0-9]+", python):
            raise SettingsError(f"{python!r} is not a Python release such as 3.12.\nCorrect --python.")
    for torch in torch_versions:
        try:
            Version(torch)
        except InvalidVersion:
            raise SettingsError(
                f"{torch!r} is not a torch release such as 2.11.0 or 2.11.0+cu128.\nCorrect --torch."
            ) from None
    return list(itertools.starmap(Combination, itertools.product(python_versions, torch_versions)))


def version_for(version: Version, torch: str) -> str:
    """Return a wheel's version for a torch release, such as 1.0+torch2.11.0.cu128.

    Wheels of one name and Python must differ in version, and then pip tries each until its pins suit.
    """
    labels = filter(None, [version.local, "torch" + str(Version(torch)).replace("+", ".")])
    return f"{version.public}+{'.'.join(labels)}"


def _items(flag: str, words: Sequence[str]) -> list[str]:
    items = ",".join(words).replace(",", " ").split()
    if not items:
        raise SettingsError(f"{flag} names no release.\nGive it some, with commas between them.")
    return list(dict.fromkeys(items))
