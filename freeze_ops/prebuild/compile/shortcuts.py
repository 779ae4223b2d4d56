"""Applying a Recipe's Shortcut. Nearly all of a compile's time goes on torch's headers."""

from __future__ import annotations

import os
from dataclasses import replace

from ...record import GENERATED
from ..recipe import Recipe
from .steps import SOURCE_LINK


def apply_shortcut(recipe: Recipe) -> Recipe:
    """Return the same op with a lean <torch/extension.h>, and where that is safe as one translation unit."""
    assert recipe.shortcut is not None
    kernels = [source for source in recipe.sources if os.path.basename(source) == recipe.shortcut.kernel_source]
    if kernels:
        return _with_bindings_apart(recipe, kernels[0])
    generated = [("lean/torch/extension.h", recipe.shortcut.header)]
    sources = recipe.sources
    if recipe.shortcut.merge and len(sources) > 1:
        lines = []
        for source in sources:
            lines.append(_including(recipe, source))
        generated.append(("merged.cpp", "".join(lines)))
        sources = (f"{GENERATED}/merged.cpp",)
    return replace(
        recipe,
        sources=sources,
        includes=(f"{GENERATED}/lean", *recipe.includes),
        generated=(*recipe.generated, *generated),
        shortcut=None,
    )


def _with_bindings_apart(recipe: Recipe, kernels: str) -> Recipe:
    """The bindings come first, so that where both have an inline function the linker takes the baseline's."""
    assert recipe.shortcut is not None
    header = f"#ifdef FREEZE_OPS_KERNELS\n{recipe.shortcut.kernel_header}#else\n{recipe.shortcut.header}#endif\n"
    generated = {
        "lean/torch/extension.h": f"#pragma once\n{header}",
        "kernels.cpp": f"#define FREEZE_OPS_KERNELS\n{_including(recipe, kernels)}",
    }
    bindings = tuple(source for source in recipe.sources if source != kernels)
    return replace(
        recipe,
        sources=(*bindings, f"{GENERATED}/kernels.cpp"),
        baseline_sources=bindings,
        nameless_sources=(f"{GENERATED}/kernels.cpp",),
        includes=(f"{GENERATED}/lean", *recipe.includes),
        generated=(*recipe.generated, *generated.items()),
        shortcut=None,
    )


def _including(recipe: Recipe, source: str) -> str:
    path = os.path.relpath(source, recipe.root).replace(os.sep, "/")
    return f'#include "../{SOURCE_LINK}/{path}"\n'
