"""Which ops go into a pack, and why."""

from __future__ import annotations

import enum
import os
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..config import Settings
from ..errors import BuildError, FreezeOpsError
from ..pack import fold_name
from ..record import Record
from .catalog import Catalog
from .context import Context
from .deepspeed_config import ops_of_file
from .providers.traced import plan_traced
from .recipe import OpPlan, Unbuildable

_REMEMBERED = "in the last prebuild"


class Need(enum.IntEnum):
    # Any failure leaves it out, with a warning.
    BEST_EFFORT = 0
    # It is a guess, so it may not exist for these Targets; but if it does, it must compile.
    IF_OFFERED = 1
    REQUIRED = 2


@dataclass(frozen=True)
class Want:
    name: str
    reason: str
    need: Need = Need.REQUIRED


@dataclass(frozen=True)
class Chosen:
    plan: OpPlan
    reason: str
    need: Need


@dataclass
class Selection:
    chosen: list[Chosen] = field(default_factory=list)
    # The reason, by op.
    left_out: dict[str, str] = field(default_factory=dict)


def stated_wants(settings: Settings, record: Record) -> list[Want]:
    """What the settings, the last prebuild and the trace record ask for."""
    wants = [Want(name, "named in ops") for name in settings.ops or ()]
    wants += [Want(f"project:{extension.name}", "declared") for extension in settings.extensions]
    wants += [Want(name, _REMEMBERED) for name in settings.last_prebuild_ops]
    wants += [Want(name, "traced") for name in record.ops]
    for path in settings.deepspeed_config:
        wants += [Want(f"deepspeed:{op}", f"{path.name} calls for it", Need.IF_OFFERED) for op in ops_of_file(path)]
    return [*wants, Want("triton:all", "traced")] if record.uses_triton else wants


def as_chosen(name: str, settings: Settings) -> str:
    """A name that the app passes to freeze_ops.load, with the provider that the settings give it, if any."""
    stated = (*(settings.ops or ()), *settings.last_prebuild_ops)
    return next((each for each in stated if each.rpartition(":")[2] == fold_name(name)), fold_name(name))


def build_variables() -> dict[str, str]:
    return {name: value.strip() for name, value in sorted(os.environ.items()) if name.startswith("DS_BUILD_")}


def select(context: Context, wants: Iterable[Want], record: Record) -> Selection:
    catalog, selection = Catalog(context), Selection()
    asked, refused = _from_build_variables(context, catalog)
    excluded = {*context.settings.exclude, *refused}
    chosen: dict[str, Chosen] = {}
    queue = deque(sorted([*wants, *asked], key=lambda want: -want.need))
    traced_names = [fold_name(load.name) for load in record.loads]

    def is_excluded(provider: str, name: str) -> bool:
        return bool({fold_name(name), fold_name(f"{provider}:{name}")} & excluded)

    def plan_or_leave_out(want: Want) -> OpPlan | None:
        found = catalog.find(want.name)
        if found is None:
            if want.need is Need.REQUIRED and want.name.removeprefix("project:") not in traced_names:
                raise catalog.unknown(want.name, traced_names, is_remembered=want.reason == _REMEMBERED)
            return None
        provider, name = found
        if f"{provider.name}:{name}" in chosen or is_excluded(provider.name, name):
            return None
        try:
            return provider.plan(name)
        except Unbuildable as why:
            if want.need is Need.REQUIRED:
                raise BuildError(f"{provider.name}:{name} ({want.reason}) cannot be built: {why}.") from None
            selection.left_out[f"{provider.name}:{name}"] = str(why)
            return None

    while queue:
        want = queue.popleft()
        try:
            if want.name.rpartition(":")[2] == "all":
                queue.extend(_everything(catalog, want))
            elif plan := plan_or_leave_out(want):
                if barred := [name for name in plan.requires if is_excluded(plan.provider, name)]:
                    raise BuildError(f"{plan.full_name} loads {barred[0]}, which is excluded.\nExclude both.")
                chosen[plan.full_name] = Chosen(plan, want.reason, want.need)
                needed = (f"{plan.provider}:{name}" for name in plan.requires)
                queue.extendleft(Want(name, f"{plan.name} loads it", want.need) for name in needed)
        except FreezeOpsError as error:
            if want.need is not Need.BEST_EFFORT:
                raise
            selection.left_out[want.name] = str(error)
    selection.chosen += chosen.values()
    for load in record.loads:
        if not is_excluded("project", load.name):
            try:
                selection.chosen.append(Chosen(plan_traced(context, load), "traced", Need.REQUIRED))
            except Unbuildable as why:
                if context.settings.accelerator != ("cpu",):
                    raise BuildError(f"the traced op '{load.name}' cannot be built: {why}.") from None
                selection.left_out[f"project:{load.name}"] = str(why)
    for name in context.settings.exclude:
        if name.removeprefix("project:") not in traced_names and catalog.find(name) is None:
            context.reporter.warn(f"exclude: {catalog.unknown(name, traced_names)}".replace("\n", " "))
    return selection


def _everything(catalog: Catalog, want: Want) -> list[Want]:
    prefix = want.name.rpartition(":")[0]
    if prefix == "triton":
        return [Want(f"triton:{name}", want.reason, want.need) for name in catalog.triton.names()]
    providers = [p for p in catalog.providers if p.name == prefix or (not prefix and p is not catalog.triton)]
    if not providers:
        raise catalog.unknown(want.name, [])
    # Bare names, so that a built-in op is not built beside DeepSpeed's of the same name.
    names = dict.fromkeys(f"{prefix}:{name}" if prefix else name for p in providers for name in p.names())
    return [Want(name, "all ops", Need.BEST_EFFORT) for name in names]


def _from_build_variables(context: Context, catalog: Catalog) -> tuple[list[Want], list[str]]:
    """DeepSpeed's own switches, which count when `ops` is not given. Returns (wanted, refused)."""
    variables = build_variables()
    if context.settings.ops is not None or not variables or not catalog.deepspeed.names():
        return [], []
    known = catalog.deepspeed.build_variables()
    wants, refused = [], []
    for variable, value in variables.items():
        names = [f"deepspeed:{name}" for name in known.get(variable, ())]
        if not names and variable not in ("DS_BUILD_OPS", "DS_BUILD_STRING"):
            context.reporter.warn(f"{variable} is set, and the installed DeepSpeed has no such switch.")
        elif value not in ("0", "1") and variable != "DS_BUILD_STRING":
            context.reporter.warn(f"{variable} is {value!r}, which is neither 0 nor 1, so it is ignored.")
        elif value == "0":
            refused += names
        elif variable == "DS_BUILD_OPS":
            wants.append(Want("deepspeed:all", "DS_BUILD_OPS=1"))
        else:
            wants += [Want(name, f"{variable}=1") for name in names]
    return wants, refused
