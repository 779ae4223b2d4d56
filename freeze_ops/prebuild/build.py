"""The way from a selection to a pack."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..binaries import check_glibc
from ..errors import BuildError
from ..pack import BuiltFor, Manifest, Op
from ..record import Record
from . import store
from .assemble import Assembler
from .compile import compile_all
from .context import Context
from .pool import Pool
from .selection import Need, Want, select


@dataclass(frozen=True)
class Built:
    folder: Path
    manifest: Manifest
    # Why each op is there, and why each other one is not.
    reasons: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    steps_run: int = 0
    # Every file that the binaries depend on, with its digest.
    inputs: dict[str, str] = field(default_factory=dict)

    def summary(self) -> list[str]:
        return [
            f"{op.full_name} ({self.reasons.get(op.full_name, 'prebuilt')}): "
            + ("; ".join(dict.fromkeys(variant.label for variant in op.variants)) or "fails, as it did when traced")
            for op in self.manifest.ops
        ]


def build(context: Context, wants: Iterable[Want], record: Record, folder: Path | None) -> Built:
    """Build what is wanted, and the record's loads, into `folder`; with None, into the cache."""
    try:
        return _build(context, wants, record, folder)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise BuildError(f"{where}{error.strerror or error}.\nThe previous pack, if any, is as it was.") from error


def _build(context: Context, wants: Iterable[Want], record: Record, folder: Path | None) -> Built:
    if folder is not None:
        store.check_writable(folder)
    context.check()
    selection = select(context, wants, record)
    chosen, left_out = selection.chosen, selection.left_out
    if chosen and not any(each.need for each in chosen) and (problem := _compiler_problem(context)):
        chosen, left_out = [], left_out | {each.plan.full_name: problem for each in chosen}
    for each in chosen:
        for note in each.plan.notes:
            context.reporter.warn(f"{each.plan.full_name}: {note}")

    pool = Pool(context)
    builds = {build: each.need is not Need.BEST_EFFORT for each in chosen for build in each.plan.builds}
    assembler = Assembler(context, compile_all(context, pool, builds), [each.plan for each in chosen])
    for each in chosen:
        if each.need is not Need.BEST_EFFORT:
            assembler.check_compiled(each.plan)
    ops: list[Op] = []
    for each in sorted(chosen, key=lambda each: each.plan.full_name):
        try:
            ops.append(assembler.op(each.plan))
        except BuildError as error:
            if each.need is not Need.BEST_EFFORT:
                raise
            left_out[each.plan.full_name] = str(error)

    manifest = Manifest(_relevant(context.built_for, ops), tuple(ops), record.replays)
    check_glibc(context.settings.glibc, {file.path: assembler.sources[file] for file in manifest.files})
    if folder is not None:
        store.check_writable(folder)  # again, since compiling can take minutes
    folder = folder or store.cached_pack_folder(context.cache, manifest)
    store.write_pack(folder, manifest, assembler.sources)
    reasons = {each.plan.full_name: each.reason for each in chosen}
    return Built(folder, manifest, reasons, left_out, pool.ran, pool.inputs)


def _compiler_problem(context: Context) -> str:
    try:
        _ = context.compiler
    except BuildError as error:
        if context.settings.ops or context.settings.last_prebuild_ops:  # `--ops all` was asked for
            raise
        return str(error)
    return ""


def _relevant(built_for: BuiltFor, ops: list[Op]) -> BuiltFor:
    """A pack is tied only to the packages that its ops use."""
    variants = [variant for op in ops for variant in op.variants]
    used = {op.provider for op in ops}
    used |= {"torch"} if any(variant.needs_torch or variant.package_libraries for variant in variants) else set()
    return replace(built_for, libraries=tuple(each for each in built_for.libraries if each[0] in used))
