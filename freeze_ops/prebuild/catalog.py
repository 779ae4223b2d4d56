"""Every op on offer, and what a name means."""

from __future__ import annotations

import difflib

from ..errors import SettingsError
from ..pack import fold_name
from .context import Context
from .providers import Provider
from .providers.builtin import Builtin
from .providers.deepspeed import DeepSpeed
from .providers.project import Project
from .providers.triton import Triton


class Catalog:
    def __init__(self, context: Context) -> None:
        self.deepspeed = DeepSpeed(context)
        self.triton = Triton(context)
        self.providers: list[Provider] = [Project(context), self.deepspeed, Builtin(context), self.triton]
        self._spellings: dict[str, dict[str, str]] = {}

    def find(self, name: str) -> tuple[Provider, str] | None:
        """A bare name means the project's op, else DeepSpeed's, else the built-in one."""
        prefix, _, bare = fold_name(name).rpartition(":")
        for provider in self.providers:
            if prefix in ("", provider.name):
                if provider.name not in self._spellings:
                    self._spellings[provider.name] = {fold_name(op): op for op in provider.names()}
                if bare in self._spellings[provider.name]:
                    return provider, self._spellings[provider.name][bare]
        return None

    def unknown(self, name: str, also: list[str], *, is_remembered: bool = False) -> SettingsError:
        prefix, _, bare = name.rpartition(":")
        names = [*also, *(op for provider in self.providers for op in provider.names())]
        if prefix == "deepspeed" and not self.deepspeed.names():
            return SettingsError(f"'{name}' is asked for, and DeepSpeed is not installed.\nInstall deepspeed.")
        near = list(dict.fromkeys(difflib.get_close_matches(bare, names, n=4, cutoff=0.6)))
        advice = f"Did you mean {' or '.join(near)}? " if near else ""
        advice += "It is in the last prebuild, so run that again without it. " if is_remembered else ""
        return SettingsError(f"there is no op named '{name}'.\n{advice}`freeze-ops list` shows the ops on offer.")
