"""From a recorded call to torch's loader, or a package's own build, to the op that will answer it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ...errors import BuildError
from ...installed import package_folders
from ...pack import Failure, Input, Signature, digests
from ...prebuild import Context, OpPlan, Recipe
from ...record import GeneratedFile, PortablePaths, TracedLoad
from .kept_texts import with_texts

_MOVING_FOLDER = re.compile(r"\{(project|packages|prefix)\}")
_INCLUDE_BY_PLACEHOLDER = re.compile(r'\s*#\s*include\s*"\{')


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
    paths = _paths_for(context, load)
    on_disk = [digests.read_source(paths.expand(quote.path)) for quote in load.quotes]
    load = load.with_quotes_filled({digests.text_digest(text): text for text in on_disk})
    if load.quotes:
        return _without_its_text(plan, load, paths.expand(load.quotes[0].path))
    texts = {paths.expand(text.path): "\n".join(text.lines) for text in load.texts}
    recipe = _recipe_of(context, load, paths, texts)
    signature = _with_digests(load, recipe, texts)
    if texts:
        recipe = with_texts(recipe, texts, list(map(paths.expand, load.headers)))
    return replace(
        plan,
        variants=context.targets.variants_of(recipe),
        signature=signature,
        import_root=_import_root(load, paths, recipe),
        notes=() if context.settings.ignores_warnings_about(load.package) else _path_warnings(load, paths),
    )


def _without_its_text(plan: OpPlan, load: TracedLoad, path: str) -> OpPlan:
    """Return an op that fails, for a call that was traced with a text which only a digest is left of."""
    message = (
        f"'{load.name}' was traced with a text that {os.path.basename(path)} no longer has. The record has only "
        "its digest, since git ignores that file. Trace the run that needs that text again."
    )
    digests_by_mark = {quote.mark: quote.digest for quote in load.quotes}
    kept = []
    for text in load.texts:
        whole = "\n".join(text.lines)
        kept.append(Input(text.place, digests_by_mark.get(whole) or digests.text_digest(whole)))
    signature = replace(load.signature, texts=tuple(kept))
    return replace(plan, signature=signature, failure=Failure("RuntimeError", message), notes=(message,))


def _paths_for(context: Context, load: TracedLoad) -> PortablePaths:
    toolkit_home = None
    if load.signature.with_cuda and context.targets.cuda:
        toolkit_home = context.targets.cuda.toolkit.home
    return PortablePaths(context.settings.root, toolkit_home)


def _import_root(load: TracedLoad, paths: PortablePaths, recipe: Recipe) -> Path | None:
    if load.import_root.startswith("{packages}"):  # wherever its package is installed here
        return next((folder.parent for folder in package_folders(load.package)), recipe.root)
    if load.import_root:
        return Path(os.path.normpath(paths.expand(load.import_root)))
    return None


def _path_warnings(load: TracedLoad, paths: PortablePaths) -> tuple[str, ...]:
    """Return a warning for each macro that holds a path which will be another where the app is installed."""
    warnings = []
    previous = ""
    for flag in (*load.cflags, *load.cuda_cflags):
        is_macro = flag.startswith(("-D", "/D")) or previous == "-D"
        names_header = flag.rstrip('">').endswith(digests.SOURCE_AND_HEADER_SUFFIXES)
        if is_macro and _MOVING_FOLDER.search(flag) and not names_header:
            warnings.append(
                f"{paths.expand(flag)} compiles a path of this machine into it, which will be wrong wherever the app "
                f'is installed. Pass the path to the op as it runs, or if it is unused add "{load.package}" to '
                "ignore-warnings."
            )
        previous = flag
    return tuple(warnings)


def _recipe_of(context: Context, load: TracedLoad, paths: PortablePaths, texts: Mapping[str, str]) -> Recipe:
    sources = tuple(map(paths.expand, load.sources))
    on_disk = list(filter(os.path.isabs, sources))  # the others are generated
    for source in on_disk:
        if not os.path.isfile(source) and source not in texts:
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
        generated=tuple((file.path, _text_of(file, load, paths)) for file in load.generated),
        with_cuda=load.signature.with_cuda,
        with_torch=not load.units,
        c_as_cpp=True,
        units=tuple(replace(unit, flags=tuple(map(paths.expand, unit.flags))) for unit in load.units),
    )


def _text_of(file: GeneratedFile, load: TracedLoad, paths: PortablePaths) -> str:
    """In a package's own build, an #include may name a header by a path that the record has a placeholder in."""
    lines = []
    for line in file.lines:
        has_path = load.units and _INCLUDE_BY_PLACEHOLDER.match(line)
        lines.append(paths.expand(line) if has_path else line)
    return "\n".join(lines)


def _with_digests(load: TracedLoad, recipe: Recipe, texts: Mapping[str, str]) -> Signature:
    """Add the digests of the sources on disk. The record has none, so that editing one needs no new trace."""
    path_at = dict(zip(load.places, recipe.sources, strict=True))
    sources = []
    for source in load.signature.sources:
        if source.place:
            path = path_at[source.place]
            source = Input(source.place, digests.text_digest(texts.get(path, digests.read_source(path))))
        sources.append(source)
    kept = [Input(text.place, digests.text_digest("\n".join(text.lines))) for text in load.texts]
    return replace(load.signature, sources=tuple(sources), texts=tuple(kept))
