"""Adding the evidence of several runs, or of several processes, together."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from ..pack import Replay
from .evidence import Dependencies, Evidence, NeededFile, TracedLoad
from .models import Model, merge_models
from .usage import Usage

T = TypeVar("T")


def merge(parts: Iterable[Evidence]) -> Evidence:
    """Return everything that is in any of the parts, sorted. Where two have the same load, the later one holds."""
    ops: set[str] = set()
    archive: set[str] = set()
    loads: dict[object, TracedLoad] = {}
    files: dict[str, NeededFile] = {}
    replays: dict[str, Replay] = {}
    uses_triton = uses_torch_compile = False
    depends_on = Dependencies()
    used = Usage()
    models: list[Model] = []
    for part in parts:
        used = used.merged_with(part.used)
        depends_on = _merge_dependencies(depends_on, part.depends_on)
        models += part.models
        ops.update(part.ops)
        archive.update(part.archive)
        for load in part.loads:
            rewritten = {*load.rewritten, *loads.get(load.identity, load).rewritten}
            loads[load.identity] = replace(load, rewritten=tuple(sorted(rewritten)))
        for file in part.files:
            if file.is_read or not files.get(file.place, file).is_read:
                files[file.place] = file
        for replay in part.replays:
            replays[replay.package] = _merge_replays(replays.get(replay.package, replay), replay)
        uses_triton |= part.uses_triton
        uses_torch_compile |= part.uses_torch_compile
    return Evidence(
        ops=tuple(sorted(ops)),
        loads=_in_key_order(loads),
        files=_in_key_order(files),
        replays=_in_key_order(replays),
        uses_triton=uses_triton,
        uses_torch_compile=uses_torch_compile,
        archive=tuple(sorted(archive)),
        depends_on=depends_on,
        used=used,
        models=merge_models(models),
    )


def _merge_dependencies(old: Dependencies, new: Dependencies) -> Dependencies:
    fields = {}
    for field in dataclasses.fields(old):
        fields[field.name] = tuple(sorted({*getattr(old, field.name), *getattr(new, field.name)}))
    return Dependencies(**fields)


def _merge_replays(old: Replay, new: Replay) -> Replay:
    answers = {}
    for answer in (*old.answers, *new.answers):
        answers[answer.question, answer.sources, answer.stdin] = answer
    return Replay(
        package=new.package,
        folders=tuple(sorted({*old.folders, *new.folders})),
        answers=_in_key_order(answers),
        finds_toolkit=old.finds_toolkit or new.finds_toolkit,
        files=tuple(sorted({*old.files, *new.files})),
        commands=tuple(sorted({*old.commands, *new.commands}, key=repr)),
        build_places=tuple(sorted({*old.build_places, *new.build_places})),
        modules=tuple(sorted({*old.modules, *new.modules})),
    )


def _in_key_order(values: Mapping[Any, T]) -> tuple[T, ...]:
    return tuple(values[key] for key in sorted(values))
