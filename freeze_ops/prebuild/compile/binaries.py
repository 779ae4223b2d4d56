"""Building each variant: by its shortcut where it has one that compiles, and plainly where not."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ...cache import Output, key_of
from ..context import Context
from ..recipe import VariantPlan
from .commands import Commands
from .facts import CONTENT, IN_KEY
from .failure import Failed
from .pool import Pool
from .shortcuts import apply_shortcut
from .steps import Step


class Binary(NamedTuple):
    """A linked variant, in the cache, and how it was built."""

    commands: Commands
    output: Output
    objects: tuple[Output, ...] = ()

    def files_compiled(self) -> list[str]:
        """Return the sources and headers that it was compiled from, except torch's and NVIDIA's."""
        return [*self._files_read_for(self.objects), *self.commands.recipe.copied_from]

    def files_linked(self) -> list[str]:
        """Return what the linker read, where it could be watched."""
        return self._files_read_for([self.output])

    def _files_read_for(self, outputs: Iterable[Output]) -> list[str]:
        paths = []
        for output in outputs:
            for question in output.facts:
                if question.startswith((CONTENT, IN_KEY)):
                    paths.append(self.commands.links.absolute(question.partition(" ")[2]))
        return list(dict.fromkeys(paths))


Results = dict[VariantPlan, Binary | Failed]


def compile_all(context: Context, pool: Pool, variants: Iterable[VariantPlan], vital: set[VariantPlan]) -> Results:
    """Compile and link the variants. If a `vital` one fails, the others may have no result."""
    plain = {variant: Commands(context, *variant) for variant in variants}
    quick = _shortcuts_to_try(context, plain)
    results = _compile_and_link(pool, {**plain, **quick}, vital - set(quick))

    to_retry = {}
    for variant in quick:
        if isinstance(results.get(variant), Failed):
            to_retry[variant] = plain[variant]
            del results[variant]
    if _has_failure(results, vital):
        return results

    for recipe, target in to_retry:
        context.reporter.note(f"the shortcut for {recipe.name} ({target}) did not compile; building it plainly")
    results |= _compile_and_link(pool, to_retry, vital)
    for variant in to_retry:
        if isinstance(results.get(variant), Binary):  # so the shortcut was at fault, and not a full disk
            context.cache.remember(_bad_shortcut_key(quick[variant]), True)
    return results


def _shortcuts_to_try(context: Context, variants: Iterable[VariantPlan]) -> dict[VariantPlan, Commands]:
    quick = {}
    for variant in variants:
        if variant.recipe.shortcut and context.settings.shortcuts and context.can_link_to(variant.recipe.root):
            commands = Commands(context, apply_shortcut(variant.recipe), variant.target)
            if not context.cache.recall(_bad_shortcut_key(commands)):
                quick[variant] = commands
    return quick


def _bad_shortcut_key(commands: Commands) -> str:
    return key_of("no shortcut", [step.key for step in commands.compiles])


def _has_failure(results: Results, variants: Iterable[VariantPlan]) -> bool:
    return any(isinstance(results.get(variant), Failed) for variant in variants)


def _compile_and_link(pool: Pool, commands: Mapping[VariantPlan, Commands], vital: set[VariantPlan]) -> Results:
    compiles: list[Step] = []
    vital_steps: set[Step] = set()
    for variant in commands:
        compiles += commands[variant].compiles
        if variant in vital:
            vital_steps.update(commands[variant].compiles)
    compiled = pool.run(compiles, vital_steps)

    results: Results = {}
    links = {}
    linked_objects = {}
    for variant in commands:
        objects = _objects_of(commands[variant], compiled)
        if isinstance(objects, Failed):
            results[variant] = objects
        elif objects is not None:
            links[variant] = commands[variant].link(objects)
            linked_objects[variant] = tuple(objects)
            if variant in vital:
                vital_steps.add(links[variant])
    if _has_failure(results, vital):
        return results

    linked = pool.run(links.values(), vital_steps)
    for variant, step in links.items():
        result = linked.get(step)
        if isinstance(result, Output):
            results[variant] = Binary(commands[variant], result, linked_objects[variant])
        elif result is not None:
            results[variant] = result
    return results


def _objects_of(commands: Commands, compiled: Mapping[Step, Output | Failed]) -> list[Output] | Failed | None:
    """Return a variant's object files, or its first failure, or None if some compile was stopped."""
    objects = []
    for step in commands.compiles:
        result = compiled.get(step)
        if isinstance(result, Failed):
            return result
        if result is not None:
            objects.append(result)
    if len(objects) < len(commands.compiles):
        return None
    return objects
