"""Running an app once, and adding what its processes loaded to the project's record."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..cache import Cache, key_of
from ..config import TRACE_RECORD, find_root, load_settings
from ..errors import PackError, SettingsError
from ..prebuild.context import Context
from ..prebuild.probe import TRACE_VARIABLE
from ..record import Record, TracedLoad, merge, read_record, write_record
from ..reporter import Reporter
from .environment import traced


@dataclass(frozen=True)
class Traced:
    path: Path
    status: int
    # What this run loaded.
    seen: Record
    # Loads that freeze-ops itself could not handle.
    problems: list[str]


def trace(command: Sequence[str], reporter: Reporter, *, fresh: bool = False) -> Traced:
    """`command` is what would follow `python`: a script or `-m module`, and its arguments."""
    script = None if command[0] == "-m" else Path(command[0])
    if script is not None and not script.exists():
        raise SettingsError(f"{script} does not exist.")
    root = find_root(script)
    path = root / TRACE_RECORD
    Context(load_settings(root, after_prebuild=True), reporter).check()
    if not fresh:
        read_record(path)  # refuse a damaged one before the app has run for an hour
    with tempfile.TemporaryDirectory(prefix="freeze-ops-trace-") as folder:
        spool = Path(folder)
        status = _run(command, root, spool)
        records = [read_record(file) for file in sorted(spool.glob("*.record"))]
        problems = list(dict.fromkeys(file.read_text("utf-8") for file in sorted(spool.glob("*.problem"))))
    seen = merge(records)
    if clashes := _clashing([load for record in records for load in record.loads]):
        # Unrecorded, each of those calls gets an error rather than the other's binary.
        seen = replace(seen, loads=tuple(load for load in seen.loads if load.identity not in clashes))
        problems += [
            f"two calls load '{name}' from different files that a bundle could not tell apart." for name, *_ in clashes
        ]
    if status != 0:  # nothing shows that the library caught these
        seen = replace(seen, loads=tuple(load for load in seen.loads if load.failure is None))
    with Cache().lock(key_of(path)):
        earlier = Record() if fresh and status == 0 else _readable(path, fresh)
        if seen != Record() or (fresh and status == 0 and path.exists()):
            write_record(path, merge([earlier, seen]))
    return Traced(path, status, seen, problems)


def _clashing(loads: list[TracedLoad]) -> list[tuple[str, str, bool, bool]]:
    recipes: dict[tuple[str, str, bool, bool], set[object]] = {}
    for load in loads:
        recipes.setdefault(load.identity, set()).add((frozenset(load.sources), load.includes))
    return [identity for identity, found in recipes.items() if len(found) > 1]


def _readable(path: Path, fresh: bool) -> Record:
    """A run that fails replaces nothing, even with --fresh, unless the old record is beyond reading."""
    try:
        return read_record(path)
    except PackError:
        if fresh:
            return Record()
        raise


def _run(command: Sequence[str], root: Path, spool: Path) -> int:
    (spool / "started").touch()
    task = {"root": str(root), "spool": str(spool), "started": (spool / "started").stat().st_mtime_ns}
    environment = traced({**os.environ, TRACE_VARIABLE: json.dumps(task)})
    environment["FREEZE_OPS_CACHE"] = str(Cache().folder.parent)  # the app may change HOME or its folder
    with subprocess.Popen([sys.executable, *command], env=environment) as app:
        try:
            return app.wait()
        except KeyboardInterrupt:  # the usual way to end a server or a long training run
            try:
                return app.wait(timeout=3) or 130
            except (subprocess.TimeoutExpired, KeyboardInterrupt):
                app.terminate()
                return app.wait() or 130
