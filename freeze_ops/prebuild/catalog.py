"""Every op on offer, and what a name means."""

from __future__ import annotations

from typing import NamedTuple

from ..errors import SettingsError
from ..pack import fold_name, provider_rank, split_name
from ..record import TracedLoad
from .build_context import BuildContext
from .integration import Integration
from .recipe import OpPlan
from .wants import Need, Want


class Offer(NamedTuple):
    """An op that an integration offers, under the integration's own spelling."""

    integration: Integration
    name: str

    @property
    def full_name(self) -> str:
        return f"{self.integration.name}:{self.name}"

    def plan(self) -> OpPlan:
        return self.integration.plan_op(self.name)


class Catalog:
    """An integration is asked for its ops only when they matter, because that can take seconds."""

    def __init__(self, context: BuildContext) -> None:
        self._integrations = sorted(context.integrations, key=lambda integration: provider_rank(integration.name))
        self._offers_by_provider: dict[str, dict[str, Offer]] = {}

    def offers(self) -> list[Offer]:
        """Return every op on offer."""
        offers: list[Offer] = []
        for integration in self._integrations:
            offers += self._offers_of(integration).values()
        return offers

    def find(self, name: str) -> Offer | None:
        """Return the op that a name means. For a bare name, that is the first provider's that has one."""
        provider, bare_name = split_name(fold_name(name))
        for integration in self._integrations:
            if provider in ("", integration.name) and bare_name in self._offers_of(integration):
                return self._offers_of(integration)[bare_name]
        return None

    def expand_all(self, want: Want) -> list[Want]:
        """Return a want for each op that "all" or "provider:all" stands for."""
        provider, _ = split_name(want.name)
        if provider and provider not in (integration.name for integration in self._integrations):
            raise self.unknown_op(want.name, [])
        wants = []
        for integration in self._integrations:
            if integration.name == provider and integration.ops_are_parts:
                for offer in self._offers_of(integration).values():
                    wants.append(want._replace(name=offer.full_name))
            elif integration.name == provider:
                for offer in self._offers_of(integration).values():
                    wants.append(Want(offer.full_name, "all ops", Need.BEST_EFFORT, want.is_fleeting))
            elif not provider and not integration.ops_are_parts:
                # Bare names, so that a built-in op is not built beside a library's of the same name.
                for offer in self._offers_of(integration).values():
                    wants.append(Want(offer.name, "all ops", Need.BEST_EFFORT, want.is_fleeting))
        return list(dict.fromkeys(wants))

    def plan_load(self, load: TracedLoad) -> OpPlan:
        """Return the op for a recorded call."""
        for integration in self._integrations:
            plan = integration.plan_load(load)
            if plan is not None:
                return plan
        raise AssertionError(f"no integration can build {load.name}")

    def unknown_op(self, name: str, traced_names: list[str], *, is_remembered: bool = False) -> SettingsError:
        """Return the error for a name that means nothing."""
        import difflib

        provider, bare_name = split_name(name)
        for integration in self._integrations:
            if integration.name == provider and integration.library and not integration.library.find():
                return SettingsError(f"'{name}' is asked for, and {provider} is not installed.\nInstall {provider}.")
        known_names = dict.fromkeys([*traced_names, *(offer.name for offer in self.offers())])
        near = difflib.get_close_matches(bare_name, known_names, n=4, cutoff=0.6)
        advice = ""
        if near:
            advice += f"Did you mean {' or '.join(near)}? "
        if is_remembered:
            advice += "It is in the last prebuild, so run that again without it. "
        return SettingsError(f"there is no op named '{name}'.\n{advice}`freeze-ops list` shows the ops on offer.")

    def _offers_of(self, integration: Integration) -> dict[str, Offer]:
        if integration.name not in self._offers_by_provider:
            offers = {fold_name(name): Offer(integration, name) for name in integration.op_names()}
            self._offers_by_provider[integration.name] = offers
        return self._offers_by_provider[integration.name]
