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
    generated = [("lean/torch/extension.h", recipe.shortcut.header)]
    sources = recipe.sources
    if recipe.shortcut.merge and len(sources) > 1:
        lines = []
        for source in sources:
            path = os.path.relpath(source, recipe.root).replace(os.sep, "/")
            lines.append(f'#include "../{SOURCE_LINK}/{path}"\n')
        generated.append(("merged.cpp", "".join(lines)))
        sources = (f"{GENERATED}/merged.cpp",)
    return replace(
        recipe,
        sources=sources,
        includes=(f"{GENERATED}/lean", *recipe.includes),
        generated=(*recipe.generated, *generated),
        shortcut=None,
    )
