"""Telling the author, and the running app, what `prune` has dropped or could drop."""

from __future__ import annotations

import os
from collections import Counter

from ...config import DEPENDENCIES, RUNS
from ...installed import CONDA
from ...integrations import Entry, Kind
from ...reporter import Reporter
from ..inventory import Inventory
from ..wording import some_of
from . import stubs
from .choice import Choice
from .dropping import STUB, UNUSED
from .standard_library import OPTIONAL_PARTS, part_of

_MOST_LISTED = 12
_LEAST_WORTH_NAMING = 1_000_000


def pruned_imports(choice: Choice | None) -> dict[str, str]:
    """Return each package or module that has gone, with the name by which `keep` would bring it back."""
    if choice is None:
        return {}
    names: dict[str, str] = {}
    for part in choice.dropped_parts:
        names |= dict.fromkeys(OPTIONAL_PARTS[part], part)
    for distribution in sorted(choice.dropped, key=lambda name: (name.startswith(CONDA), name)):
        for module in _outermost_modules_of(distribution, choice):
            names.setdefault(module, distribution.removeprefix(CONDA))
    return dict(sorted(names.items()))


def warn_of_dropped_imports(choice: Choice | None, reporter: Reporter) -> None:
    if choice is None:
        return
    warned = set()
    for each in choice.own_imports:
        if not choice.drops_module(each.module, each.file):
            continue
        name = part_of(each.module) or choice.contents.owners_of(each.file)[0].removeprefix(CONDA)
        if name not in warned:
            warned.add(name)
            reporter.warn(
                f"{each.importer} imports {each.module}, which no traced run did, so prune has dropped it. "
                f'If the app gets there, it will fail. Trace a run that does, or add "{name}" to keep.'
            )


def report_dropped(inventory: Inventory, choice: Choice | None, reporter: Reporter) -> None:
    """List what has gone from a finished Inventory, the largest first, and say what kept more from going."""
    if choice is None:
        return
    distributions = Counter({name: choice.contents.sizes[name] for name in _without_twins(choice.dropped, choice)})
    files: Counter[str] = Counter()
    for entry in pruned_files(inventory):
        if entry.path is not None:
            files[entry.name] = entry.path.stat().st_size
    stubbed: Counter[str] = Counter()
    for entry in inventory.files.values():
        if entry.reason == STUB and entry.path is not None:
            stubbed[os.path.basename(entry.name)] = entry.path.stat().st_size
    headings = ("dropped these distributions", "dropped these unused files", "put a stub for these uncalled libraries")
    for heading, sizes in zip(headings, (distributions, files, stubbed), strict=True):
        if sizes:
            items = [f"{name} {_megabytes(size)}" for name, size in sorted(sizes.items(), key=_largest_first)]
            reporter.note(f"prune {heading} ({_megabytes(sizes.total())}): {some_of(items, _MOST_LISTED)}")
    if choice.level == RUNS:
        _say_what_stayed(inventory, choice, reporter)


def unused_distributions(inventory: Inventory, choice: Choice) -> list[dict[str, object]]:
    """Return the distributions in a bundle that no run used, the largest first, with the level that drops each."""
    not_used = choice.unused_by_runs()
    sizes: Counter[str] = Counter()
    for entry in (*inventory.modules.values(), *inventory.on_disk()):
        if entry.path is None or entry.kind is Kind.LINK or not entry.path.is_file():
            continue
        owners = choice.contents.owners_of(entry.path)
        if owners and not_used.issuperset(owners):
            sizes[owners[0]] += entry.path.stat().st_size
    unused: list[dict[str, object]] = []
    for name, size in sorted(sizes.items(), key=_largest_first):
        if size >= _LEAST_WORTH_NAMING:
            unused.append({"name": name, "bytes": size, "prune": RUNS if name in choice.dependencies else DEPENDENCIES})
    return unused


def pruned_files(inventory: Inventory) -> list[Entry]:
    """Return the large files that have gone because no run used them."""
    return [each.entry for each in inventory.left_out.values() if each.reason == UNUSED]


def _say_what_stayed(inventory: Inventory, choice: Choice, reporter: Reporter) -> None:
    if not choice.libraries.are_calls_known:
        reporter.note("prune kept every library and large file, since a trace could not see which are used")
    elif stubs.stub_compiler() is None:
        reporter.warn("prune kept the libraries that are linked and never called, since their stubs need a C compiler.")
    elif not choice.libraries.has_gpu_run and any("libcudart" in place for place in inventory.files):
        reporter.note("prune kept the GPU's libraries, since no run was traced on a GPU")


def _outermost_modules_of(distribution: str, choice: Choice) -> set[str]:
    """Those are its top-level ones, unless it shares a namespace package with a distribution that stays."""
    modules = set()
    last_found = os.sep * 2
    for path in choice.contents.files[distribution]:
        if path.startswith(last_found) or not path.endswith((".py", ".so", ".pyd")):
            continue
        place = choice.contents.place_of(path)
        site, parts = path[: len(path) - len(place)], place.split("/")
        for count in range(1, len(parts) + 1) if place else ():
            if choice.drops(site + os.sep.join(parts[:count])):
                last_found = site + os.sep.join(parts[:count]) + os.sep
                modules.add(".".join([*parts[: count - 1], parts[count - 1].partition(".")[0]]))
                break
    return {name for name in modules if all(map(str.isidentifier, name.split("."))) and not name.endswith("__init__")}


def _without_twins(names: set[str], choice: Choice) -> list[str]:
    """Leave out each conda package that only holds one of the others."""
    return [name for name in names if not name.startswith(CONDA) or names.isdisjoint(choice.contents.twins_of(name))]


def _largest_first(item: tuple[str, int]) -> tuple[int, str]:
    name, size = item
    return -size, name


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
