"""From (Recipe, Target) pairs to linked binaries, by the shortcut where it compiles and plainly where not."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ..cache import Output, key_of
from .commands import Commands
from .context import Context
from .pool import Failed, Pool
from .recipe import Recipe, Target
from .shortcuts import shortened

Build = tuple[Recipe, Target]


@dataclass(frozen=True)
class Binary:
    commands: Commands
    output: Output


def compile_all(context: Context, pool: Pool, builds: Mapping[Build, bool]) -> dict[Build, Binary | Failed]:
    """`builds` says of each whether it is vital: if one of those fails, the others may have no result."""
    quick: dict[Build, Commands] = {}
    for recipe, target in builds:
        if recipe.shortcut and context.settings.shortcuts:
            commands = Commands(context, shortened(recipe), target)
            if not context.cache.recall(_refusal_key(commands)):
                quick[recipe, target] = commands
    first = {build: quick.get(build) or Commands(context, *build) for build in builds}
    vital = {build for build, is_vital in builds.items() if is_vital}
    results = _attempt(pool, first, vital - set(quick))
    failed = [build for build, result in results.items() if isinstance(result, Failed)]
    again = [build for build in failed if build in quick]
    if any(build in vital and build not in quick for build in failed):
        return {build: result for build, result in results.items() if build not in again}
    for recipe, target in again:
        context.reporter.note(f"the shortcut for {recipe.name} ({target}) did not compile; building it plainly")
        del results[recipe, target]
    results |= _attempt(pool, {build: Commands(context, *build) for build in again}, vital)
    for build in again:
        if isinstance(results.get(build), Binary):  # so the shortcut was at fault, and not a full disk
            context.cache.remember(_refusal_key(quick[build]), True)
    return results


def _refusal_key(commands: Commands) -> str:
    return key_of("no shortcut", [step.key for step in commands.compiles()])


def _attempt(pool: Pool, builds: Mapping[Build, Commands], vital: set[Build]) -> dict[Build, Binary | Failed]:
    compiles = {build: commands.compiles() for build, commands in builds.items()}
    vital_steps = {step for build, steps in compiles.items() if build in vital for step in steps}
    objects = pool.run((step for steps in compiles.values() for step in steps), vital_steps)
    results: dict[Build, Binary | Failed] = {}
    links = {}
    for build, steps in compiles.items():
        found = [objects.get(step) for step in steps]
        outputs = [result for result in found if isinstance(result, Output)]
        if failures := [result for result in found if isinstance(result, Failed)]:
            results[build] = failures[0]
        elif len(outputs) == len(steps):
            links[build] = builds[build].link(outputs)
    if vital & set(results):
        return results
    linked = pool.run(links.values(), {step for build, step in links.items() if build in vital})
    for build, step in links.items():
        if result := linked.get(step):
            results[build] = result if isinstance(result, Failed) else Binary(builds[build], result)
    return results
