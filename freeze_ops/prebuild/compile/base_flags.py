"""The flags that every op gets: torch's own, or for an op that does without torch, Python's."""

from __future__ import annotations

import re

from ...installed import python_include
from ...toolchain import CudaToolkit
from ..context import FLAG_MARKERS, Context
from ..recipe import Recipe


def with_base_flags(
    context: Context, recipe: Recipe, toolkit: CudaToolkit | None, kind: str, own: list[str]
) -> list[str]:
    """Return the base flags of one kind (cflags, cuda_cflags or ldflags), with the op's own in their place."""
    platform = context.platform
    includes = [f"-I{folder}" for folder in recipe.includes]
    if not recipe.with_torch:
        if kind == "ldflags":
            return [*platform.module_link_flags, *own]
        for folder in toolkit.includes if toolkit else ():
            includes += platform.system_include_flags(folder)
        if kind == "cuda_cflags":
            return [*includes, "-Xcompiler=-fPIC", *platform.system_include_flags(python_include()), *own]
        return [*includes, *platform.module_compile_flags(python_include()), *own]

    template: list[str] = context.torch_flags["cuda" if toolkit else "cpu"][kind]
    if kind == "cuda_cflags":
        template = _without_what_the_op_decides(template, own)
    filled: list[str] = []
    for word in template:
        if word == FLAG_MARKERS["flags"]:
            filled += own
        elif FLAG_MARKERS["includes"] in word:
            filled += includes
        elif FLAG_MARKERS["toolkit"] in word:
            # torch guesses the toolkit's folders from its home. We have asked nvcc for them.
            if filled[-1:] == ["-isystem"]:
                filled.pop()
            if toolkit and kind != "ldflags":
                for folder in toolkit.includes:
                    filled += platform.system_include_flags(folder)
        else:
            filled.append(word.replace(FLAG_MARKERS["name"], recipe.name))
    return filled


def _without_what_the_op_decides(template: list[str], own: list[str]) -> list[str]:
    """Drop torch's GPU architectures, and its C++ standard if the op names one, as torch would."""
    dropped = ["-gencode"]
    if any(re.match(r"--?std\b", flag) for flag in own):
        dropped.append("-std=")
    return [flag for flag in template if not flag.startswith(tuple(dropped))]
