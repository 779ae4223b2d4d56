"""Adding records together, in an order that does not depend on the order of the runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from ..pack import Replay
from .model import NeededFile, Record, TracedLoad
from .usage import Usage

T = TypeVar("T")


def merge(records: Iterable[Record]) -> Record:
    """Return everything that is in any of the records. Where two have the same load, the later one holds."""
    ops: set[str] = set()
    loads: dict[object, TracedLoad] = {}
    runs = {}
    files: dict[str, NeededFile] = {}
    replays: dict[str, Replay] = {}
    uses_triton = uses_torch_compile = False
    used = Usage()
    for record in records:
        used = used.merged_with(record.used)
        ops.update(record.ops)
        for load in record.loads:
            rewritten = {*load.rewritten, *loads.get(load.identity, load).rewritten}
            loads[load.identity] = replace(load, rewritten=tuple(sorted(rewritten)))
        for run in record.runs:
            runs[run.name] = run
        for file in record.files:
            if file.is_read or not files.get(file.place, file).is_read:
                files[file.place] = file
        for replay in record.replays:
            replays[replay.package] = _merge_replays(replays.get(replay.package, replay), replay)
        uses_triton |= record.uses_triton
        uses_torch_compile |= record.uses_torch_compile
    return Record(
        ops=tuple(sorted(ops)),
        loads=_in_key_order(loads),
        files=_in_key_order(files),
        replays=_in_key_order(replays),
        uses_triton=uses_triton,
        uses_torch_compile=uses_torch_compile,
        runs=_in_key_order(runs),
        used=used,
    )


def _merge_replays(old: Replay, new: Replay) -> Replay:
    answers = {}
    for answer in (*old.answers, *new.answers):
        answers[answer.question, answer.sources, answer.stdin] = answer
    return Replay(
        package=new.package,
        folders=tuple(sorted({*old.folders, *new.folders})),
        answers=_in_key_order(answers),
        finds_toolkit=old.finds_toolkit or new.finds_toolkit,
    )


def _in_key_order(values: Mapping[Any, T]) -> tuple[T, ...]:
    return tuple(values[key] for key in sorted(values))
