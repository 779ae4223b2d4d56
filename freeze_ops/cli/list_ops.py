"""Show the ops on offer, and whether each builds here."""

from __future__ import annotations

import argparse
import functools
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..config import TRACE_RECORD, find_root, load_settings
from ..errors import FreezeOpsError
from .options import TARGET_FLAGS, add_list_flags, settings_in
from .output import Terminal, print_table

if TYPE_CHECKING:
    from ..prebuild.recipe import OpPlan


def configure(parser: argparse.ArgumentParser) -> None:
    add_list_flags(parser, TARGET_FLAGS)
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(options: argparse.Namespace) -> int:
    from ..prebuild.catalog import Catalog
    from ..prebuild.context import Context
    from ..prebuild.providers.traced import plan_traced
    from ..prebuild.recipe import Unbuildable
    from ..record import read_record

    context = Context(load_settings(find_root(), settings_in(options)), Terminal())
    context.check()

    def row(provider: str, name: str, plan: Callable[[], OpPlan]) -> dict[str, Any]:
        try:
            planned = plan()
            _ = context.compiler
            targets = list(dict.fromkeys(str(target) for _, target in planned.builds))
            reason = planned.notes[0] if planned.failure else ""
        except (Unbuildable, FreezeOpsError) as why:
            targets, reason = [], " ".join(str(why).splitlines())
        return {
            "name": name,
            "provider": provider,
            "buildable": not reason,
            "targets": targets,
            "reason": reason,
        }

    loads = read_record(context.settings.root / TRACE_RECORD).loads
    rows = [row("project", load.name, functools.partial(plan_traced, context, load)) for load in loads]
    for provider in Catalog(context).providers:
        rows += [row(provider.name, name, functools.partial(provider.plan, name)) for name in provider.names()]
    if options.json:
        print(json.dumps({"ops": rows}, indent=2))
    else:
        verdicts = (f"no: {r['reason']}" if r["reason"] else f"yes: {'; '.join(r['targets'])}" for r in rows)
        print_table(
            ("op", "provider", "builds here"),
            ((r["name"], r["provider"], v) for r, v in zip(rows, verdicts, strict=True)),
        )
    return 0
