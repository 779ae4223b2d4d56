"""The ops that `freeze-ops trace` saw go to torch's loader."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from ...errors import BuildError
from ...pack import Input, digests
from ...record import PortablePaths, TracedLoad
from ..context import Context
from ..recipe import OpPlan, Recipe
from .spread import spread


def plan_traced(context: Context, load: TracedLoad) -> OpPlan:
    if load.is_standalone:
        raise BuildError(
            f"'{load.name}' is built with is_standalone=True, and freeze-ops packs libraries, not programs.\n"
            f'Ship that program yourself, and add "{load.name}" to exclude under [tool.freeze-ops].'
        )
    plan = OpPlan(load.name, "project", (), load.is_python_module, signature=load.signature)
    if load.failure:
        said = load.failure.message.strip().splitlines()[:1]
        note = " ".join(["it failed while tracing, and will fail in the app too until it is traced again:", *said])
        return replace(plan, failure=load.failure, notes=(note,))
    with_cuda = load.signature.with_cuda
    toolkit = context.cuda.toolkit.home if with_cuda and context.cuda else None
    references = PortablePaths(context.settings.root, toolkit)

    def expand(texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(references.expand, texts))

    sources = expand(load.sources)
    on_disk = [path for path in sources if os.path.isabs(path)]
    if missing := [path for path in on_disk if not os.path.isfile(path)]:
        raise BuildError(
            f"the traced op '{load.name}' has the source {missing[0]}, which does not exist.\n"
            "Install its package, or run `freeze-ops trace --fresh` on the app."
        )
    recipe = Recipe(
        name=load.name,
        root=references.home_of(Path(on_disk[0])) if on_disk else context.settings.root,
        sources=sources,
        includes=expand(load.includes),
        cflags=expand(load.cflags),
        cuda_cflags=expand(load.cuda_cflags),
        ldflags=expand(load.ldflags),
        generated=tuple((file.path, "\n".join(file.lines)) for file in load.generated),
        with_cuda=with_cuda,
        c_as_cpp=True,
    )
    # The record has no digests of files on disk, so that editing one needs no new trace.
    text_of = {place: digests.read_source(path) for place, path in zip(load.places, sources, strict=True)}
    inputs = (Input(s.place, digests.text_digest(text_of[s.place])) if s.place else s for s in load.signature.sources)
    signature = replace(load.signature, sources=tuple(inputs))
    return replace(plan, builds=spread(context, recipe), signature=signature)
