"""Requests for ops: which, why, and how badly."""

from __future__ import annotations

import enum
from typing import NamedTuple

from ..config import Settings
from ..pack import fold_name, split_name

IN_LAST_PREBUILD = "in the last prebuild"


class Need(enum.IntEnum):
    # Any failure leaves it out, with a warning.
    BEST_EFFORT = 0
    # It is a guess, so it may not exist for these Targets; but if it does, it must compile.
    IF_OFFERED = 1
    REQUIRED = 2


class Want(NamedTuple):
    # "op", "provider:op", "all" or "provider:all".
    name: str
    # Shown to the user beside the op.
    reason: str
    need: Need = Need.REQUIRED
    # Whether the freeze after a prebuild would not ask for it by itself, so that the prebuild must remember it.
    is_fleeting: bool = False
    # Whether it is a guess from the app's code, and whether one that holds for any app that has its library.
    is_inferred: bool = False
    is_blind_guess: bool = False

    @property
    def is_optional(self) -> bool:
        return self.need is Need.BEST_EFFORT


def with_stated_provider(name: str, settings: Settings) -> str:
    """Return a name that the app passes to `freeze_ops.load`, with the provider that the settings give it, if any."""
    for stated in (*(settings.ops or ()), *settings.last_prebuild_ops):
        if split_name(stated)[1] == fold_name(name):
            return stated
    return fold_name(name)
