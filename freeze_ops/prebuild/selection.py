"""Which ops go into a pack, and why."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from ..errors import BuildError, FreezeOpsError
from ..pack import fold_name, split_name
from ..record import Evidence, TracedLoad
from .build_context import BuildContext
from .catalog import Catalog
from .recipe import OpPlan, Unbuildable, VariantPlan
from .wants import IN_LAST_PREBUILD, Need, Want


class Chosen(NamedTuple):
    plan: OpPlan
    want: Want


class Selection:
    def __init__(self) -> None:
        self.chosen: list[Chosen] = []
        # The reason, by op.
        self.left_out: dict[str, str] = {}

    def variants(self) -> list[VariantPlan]:
        """Return every binary to build."""
        variants: list[VariantPlan] = []
        for chosen in self.chosen:
            variants += chosen.plan.variants
        return variants

    def vital_variants(self) -> set[VariantPlan]:
        """Return the binaries without which the build has failed."""
        vital: set[VariantPlan] = set()
        for chosen in self.chosen:
            if not chosen.want.is_optional:
                vital.update(chosen.plan.variants)
        return vital

    def is_all_optional(self) -> bool:
        return all(chosen.want.is_optional for chosen in self.chosen)

    def leave_out_all(self, reason: str) -> None:
        for chosen in self.chosen:
            self.left_out[chosen.plan.full_name] = reason
        self.chosen = []


def select(context: BuildContext, wants: Iterable[Want], evidence: Evidence) -> Selection:
    """Plan each wanted op, the ops that it loads, and the record's loads, less those that are excluded."""
    selector = _Selector(context, evidence)
    wants = list(wants)
    for integration in context.integrations:
        switches = integration.switches()
        wants += switches.wanted
        selector.excluded.update(switches.refused)

    # The greatest need first, so that an op that is wanted twice is treated as that one says.
    queue = deque(sorted(wants, key=lambda want: -want.need))
    while queue:
        want = queue.popleft()
        try:
            if split_name(want.name)[1] == "all":
                queue.extend(selector.catalog.expand_all(want))
            else:
                queue.extendleft(selector.add_op(want))
        except FreezeOpsError as error:
            if not want.is_optional:
                raise
            selector.selection.left_out[want.name] = str(error)

    for load in evidence.loads_to_build():
        selector.add_load(load)
    selector.warn_of_unknown_exclusions()
    return selector.selection


class _Selector:
    def __init__(self, context: BuildContext, evidence: Evidence) -> None:
        self.catalog = Catalog(context)
        self.selection = Selection()
        self.excluded = set(context.settings.exclude)
        self._context = context
        self._traced_names = [fold_name(load.name) for load in evidence.loads]
        self._added: set[str] = set()

    def add_op(self, want: Want) -> list[Want]:
        """Choose one op, or note why not. Return the wants for the ops that it loads."""
        offer = self.catalog.find(want.name)
        if offer is None:
            if want.need is Need.REQUIRED and not self._is_traced(want.name):
                is_remembered = want.reason == IN_LAST_PREBUILD
                raise self.catalog.unknown_op(want.name, self._traced_names, is_remembered=is_remembered)
            return []
        if offer.full_name in self._added or self._is_excluded(offer.full_name):
            return []
        try:
            plan = offer.plan()
        except Unbuildable as why:
            if want.need is Need.REQUIRED:
                raise BuildError(f"{offer.full_name} ({want.reason}) cannot be built: {why}.") from None
            self.selection.left_out[offer.full_name] = str(why)
            return []

        required = []
        for name in plan.requires:
            if self._is_excluded(f"{plan.provider}:{name}"):
                raise BuildError(f"{plan.full_name} loads {name}, which is excluded.\nExclude both.")
            required.append(Want(f"{plan.provider}:{name}", f"{plan.name} loads it", want.need))
        self._added.add(offer.full_name)
        self.selection.chosen.append(Chosen(plan, want))
        return required

    def add_load(self, load: TracedLoad) -> None:
        """Choose the op for a recorded call. Only a build for the CPU alone may leave one out."""
        full_name = f"project:{load.name}"
        if self._is_excluded(full_name):
            return
        try:
            self.selection.chosen.append(Chosen(self.catalog.plan_load(load), Want(full_name, "traced")))
        except Unbuildable as why:
            if self._context.settings.accelerator != ("cpu",):
                raise BuildError(f"the traced op '{load.name}' cannot be built: {why}.") from None
            self.selection.left_out[full_name] = str(why)

    def warn_of_unknown_exclusions(self) -> None:
        for name in self._context.settings.exclude:
            if not self._is_traced(name) and self.catalog.find(name) is None:
                error = self.catalog.unknown_op(name, self._traced_names)
                self._context.reporter.warn(f"exclude: {error}".replace("\n", " "))

    def _is_traced(self, name: str) -> bool:
        return name.removeprefix("project:") in self._traced_names

    def _is_excluded(self, full_name: str) -> bool:
        folded = fold_name(full_name)
        return folded in self.excluded or split_name(folded)[1] in self.excluded
