"""A provider turns an op's name into its Recipes. Nothing downstream branches on which one did."""

from __future__ import annotations

from typing import Protocol

from ..recipe import OpPlan


class Provider(Protocol):
    name: str

    def names(self) -> list[str]:
        """The ops on offer."""

    def plan(self, name: str) -> OpPlan:
        """Raises Unbuildable if this machine cannot build the op for the Targets."""
