"""One Recipe across the Targets."""

from __future__ import annotations

from ...pack import ACCELERATORS, flags
from ..context import Context
from ..recipe import Recipe, Target, Unbuildable


def spread(
    context: Context, recipe: Recipe, accelerators: tuple[str, ...] = ACCELERATORS
) -> tuple[tuple[Recipe, Target], ...]:
    """A Recipe that asks for the build machine's CPU gets one variant for each level instead."""
    if recipe.with_cuda and context.cuda is None:
        raise Unbuildable(f"it needs CUDA, and {context.without_cuda}")
    archs = context.cuda.archs if recipe.with_cuda and context.cuda else ()
    by_level = flags.asks_for_native(recipe.cflags + (recipe.cuda_cflags if recipe.with_cuda else ()))
    return tuple((recipe, Target(accelerators, cpu, archs)) for cpu in (context.cpus if by_level else ("",)))
