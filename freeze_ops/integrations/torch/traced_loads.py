"""From a recorded call to torch's loader to the op that will answer it."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from ...errors import BuildError
from ...pack import Input, Signature, digests
from ...prebuild import Context, OpPlan, Recipe
from ...record import PortablePaths, TracedLoad


def plan_traced_load(context: Context, load: TracedLoad) -> OpPlan:
    """Return the op for a recorded call. Traced ops count as the project's."""
    if load.is_standalone:
        raise BuildError(
            f"'{load.name}' is built with is_standalone=True, and freeze-ops packs libraries, not programs.\n"
            f'Ship that program yourself, and add "{load.name}" to exclude under [tool.freeze-ops].'
        )
    plan = OpPlan(load.name, "project", is_python_module=load.is_python_module, signature=load.signature)
    if load.failure:
        first_line = load.failure.message.strip().partition("\n")[0]
        note = f"it failed while tracing, and will fail in the app too until it is traced again: {first_line}"
        return replace(plan, failure=load.failure, notes=(note,))
    recipe = _recipe_of(context, load)
    return replace(plan, variants=context.targets.variants_of(recipe), signature=_with_digests(load, recipe))


def _recipe_of(context: Context, load: TracedLoad) -> Recipe:
    toolkit_home = None
    if load.signature.with_cuda and context.targets.cuda:
        toolkit_home = context.targets.cuda.toolkit.home
    paths = PortablePaths(context.settings.root, toolkit_home)

    sources = tuple(map(paths.expand, load.sources))
    on_disk = list(filter(os.path.isabs, sources))  # the others are generated
    for source in on_disk:
        if not os.path.isfile(source):
            raise BuildError(
                f"the traced op '{load.name}' has the source {source}, which does not exist.\n"
                "Install its package, or run `freeze-ops trace --fresh` on the app."
            )
    return Recipe(
        name=load.name,
        root=paths.home_of(Path(on_disk[0])) if on_disk else context.settings.root,
        sources=sources,
        includes=tuple(map(paths.expand, load.includes)),
        cflags=tuple(map(paths.expand, load.cflags)),
        cuda_cflags=tuple(map(paths.expand, load.cuda_cflags)),
        ldflags=tuple(map(paths.expand, load.ldflags)),
        generated=tuple((file.path, "\n".join(file.lines)) for file in load.generated),
        with_cuda=load.signature.with_cuda,
        c_as_cpp=True,
    )


def _with_digests(load: TracedLoad, recipe: Recipe) -> Signature:
    """Add the digests of the sources on disk. The record has none, so that editing one needs no new trace."""
    path_at = dict(zip(load.places, recipe.sources, strict=True))
    sources = []
    for source in load.signature.sources:
        if source.place:
            source = Input(source.place, digests.text_digest(digests.read_source(path_at[source.place])))
        sources.append(source)
    return replace(load.signature, sources=tuple(sources))
