"""The copy of its Inventory that a bundle keeps. docs/reference/formats.md describes the file."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path

from ..config import RUNS
from ..installed import UNLISTED, origins_of, own_folder
from ..integrations import Entry, Kind
from .components import OURS, THE_APP, THE_FREEZER, components_of
from .inventory import Inventory
from .models import place_of
from .plan import Plan
from .pruning import Choice, unused_distributions

LISTING = "freeze_ops_inventory"
_FORMAT = 1
_KEYS = {Kind.MODULE: "modules", Kind.NAME_ONLY: "names_only", Kind.FOLDER: "folders"}


def listing_of(inventory: Inventory, plan: Plan) -> bytes:
    """Return the file's content, with no path of this machine and no name of a file that the author keeps back."""
    held = [*inventory.modules.values(), *inventory.files.values()]
    dropped = [each.entry._replace(reason=each.reason) for each in inventory.left_out.values()]
    sources = _sources_of([*held, *dropped], inventory, plan)
    dropped = [entry for entry in dropped if sources[entry] not in (THE_APP, UNLISTED)]
    document: dict[str, object] = {
        "format": _FORMAT,
        "entries": _grouped(held, sources),
        "left_out": _grouped(dropped, sources),
    }
    # A namespace package is only a folder, and so nobody's work.
    modules = [entry for entry in inventory.modules.values() if entry.path is not None and not entry.path.is_dir()]
    present = [*modules, *inventory.on_disk()]
    components = components_of({entry: sources[entry] for entry in present}, plan)
    document["components"] = [component._asdict() for component in components]
    document["needs"] = plan.needs._asdict()
    if plan.choice is not None:
        document["kept"] = dict(sorted(plan.choice.kept.items()))
        gone = sorted(plan.choice.dropped | plan.choice.dropped_parts)
        document["dropped"] = {name: plan.choice.why_dropped(name) for name in gone}
        document["dropped_modules"] = plan.start_options["pruned_imports"]
    if plan.settings.prune and plan.settings.prune != RUNS and plan.used.modules:
        document["unused"] = unused_distributions(inventory, plan.choice or Choice(plan.settings, plan.scripts, ()))
    return (json.dumps(document, indent=1) + "\n").encode()


def _sources_of(entries: list[Entry], inventory: Inventory, plan: Plan) -> dict[Entry, str]:
    paths: dict[Entry, Path | None] = {}
    for entry in entries:
        is_known_link = entry.kind is Kind.LINK and entry.path is not None and entry.path.as_posix() in inventory.files
        paths[entry] = inventory.files[Path(entry.path or "").as_posix()].path if is_known_link else entry.path
    origins = origins_of(path for path in paths.values() if path is not None and path.is_absolute())

    ours = (f"{own_folder()}", f"{plan.work}")
    models = {}
    for model in plan.models:
        for file in model.files:
            models[f"{place_of(model)}/{file.path}"] = f"model {model.name} {model.revision}".strip()
    sources = {}
    for entry, path in paths.items():
        if entry.name in models:
            sources[entry] = models[entry.name]
        elif entry.kind is Kind.NAME_ONLY and path not in origins:
            sources[entry] = THE_APP
        elif entry.kind is Kind.PACK or str(path).startswith(ours):
            sources[entry] = OURS
        elif path is None or not path.is_absolute() or path.is_relative_to(plan.work.parent):
            sources[entry] = THE_FREEZER
        else:
            sources[entry] = origins.get(path, THE_APP)
    return sources


def _grouped(entries: Iterable[Entry], sources: dict[Entry, str]) -> list[dict[str, object]]:
    """Return the names that have the same source and reason as one item."""
    names: dict[tuple[str, str, str], list[str]] = {}
    for entry in entries:
        kind = _KEYS.get(entry.kind, "files")
        names.setdefault((sources[entry], entry.reason, kind), []).append(entry.name)
    groups: list[dict[str, object]] = []
    for source, reason, kind in sorted(names):
        groups.append({"source": source, "reason": reason, kind: sorted(names[source, reason, kind])})
    return groups
