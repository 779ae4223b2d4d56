"""A project's own pack: what `freeze-ops prebuild` and the functions in ``freeze_ops`` do."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ..config import TRACE_RECORD, Settings, find_root, load_settings, values, write_last_prebuild
from ..errors import SettingsError
from ..pack import fold_name
from ..record import Record, read_record
from ..reporter import Reporter
from .build import Built, build
from .context import Context
from .deepspeed_config import ADAM_TRAINING
from .prebuilt import open_prebuilt
from .selection import Need, Want, as_chosen, build_variables, stated_wants


def prebuild(root: Path, flags: Mapping[str, object], reporter: Reporter, where: str = "the command line") -> Built:
    settings = load_settings(root, flags, where=where)
    built = build_project(settings, reporter, settings.out)
    given = {key.replace("_", "-"): value for key, value in flags.items() if value is not None}
    # What the file or the record asks for need not be remembered, and must go when it is taken out of them.
    unstated = [name for name, reason in built.reasons.items() if reason == _DEFAULT or reason.startswith("DS_BUILD_")]
    named = settings.ops if "ops" in given or os.environ.get("FREEZE_OPS_OPS") else None
    # A later command cannot build an op that only this call declared.
    passing = {fold_name(each.name) for each in settings.extensions} if "extensions" in given else set()
    named = tuple(name for name in named or () if name.removeprefix("project:") not in passing)
    write_last_prebuild(settings, [*named, *unstated], given)
    return built


_DEFAULT = "the default"


def build_project(settings: Settings, reporter: Reporter, folder: Path | None) -> Built:
    """With nothing asked for at all, that is the ops for training with Adam."""
    if settings.is_off:
        raise SettingsError("ops is empty, which turns freeze-ops off.\nName some ops, or remove the setting.")
    record = read_record(settings.root / TRACE_RECORD)
    wants = stated_wants(settings, record)
    if not wants and not record.loads and "1" not in build_variables().values():
        wants = [Want(name, _DEFAULT, Need.IF_OFFERED) for name in ADAM_TRAINING]
    return build(Context(settings, reporter), wants, record, folder)


def build_pack(project: str | os.PathLike[str] | None, flags: Mapping[str, object]) -> Path:
    if project is not None and not os.path.isdir(project):
        raise SettingsError(f"the project {project} is not a folder.")
    if flags.get("out") is not None:
        flags = {**flags, "out": os.path.abspath(values.path(flags["out"]))}
    root = find_root(start=None if project is None else Path(project))
    return prebuild(root, flags, Reporter(), "the call to build_pack").folder


def project_pack() -> Path:
    settings = load_settings(_running_project(), after_prebuild=True)
    return settings.prebuilt or settings.out


def build_on_demand(name: str) -> Path:
    """A pack in the cache with this one op. It has every variant, so that a freeze finds them compiled."""
    settings = load_settings(_running_project(), after_prebuild=True)
    if settings.prebuilt:
        open_prebuilt(settings.prebuilt)
        return settings.prebuilt
    loads = read_record(settings.root / TRACE_RECORD).loads
    record = Record(loads=tuple(load for load in loads if fold_name(load.name) == fold_name(name)))
    context = Context(replace(settings, ops=(name,), exclude=()), Reporter())
    return build(context, [Want(as_chosen(name, settings), "freeze_ops.load")], record, None).folder


def _running_project() -> Path:
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    is_own = script and not {"site-packages", "dist-packages"} & set(Path(script).parts)
    return find_root(Path(script) if script and is_own else None)
