"""Running an app once, and adding what its processes loaded to the project's record."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..cache import Cache, cache_folder, key_of
from ..config import TRACE_RECORD, find_root, load_settings
from ..errors import PackError, SettingsError
from ..integrations import open_context
from ..record import Record, merge, read_record, write_record
from ..reporter import Reporter
from .task import TASK_VARIABLE, Task, traced_environment

_INTERRUPTED = 130


class TraceResult(NamedTuple):
    # The record's file.
    path: Path
    # The app's exit status.
    status: int
    # What this run loaded.
    seen: Record
    # Loads that freeze-ops itself could not handle.
    problems: list[str]


def trace_command(command: Sequence[str], reporter: Reporter, *, fresh: bool) -> TraceResult:
    """Run a script or `-m module` with its arguments, and add what it loads to its project's record."""
    root = _project_of(command)
    path = root / TRACE_RECORD
    # Refuse bad settings or a damaged record now, and not after the app has run for an hour.
    open_context(load_settings(root, after_prebuild=True), reporter).check_targets()
    if not fresh:
        read_record(path)

    with tempfile.TemporaryDirectory(prefix="freeze-ops-trace-") as folder:
        spool = Path(folder)
        status = _run_app(command, root, spool)
        records = list(map(read_record, sorted(spool.glob("*.record"))))
        problems = list(dict.fromkeys(file.read_text("utf-8") for file in sorted(spool.glob("*.problem"))))

    seen = _trustworthy_part(records, status, problems)
    _save(path, seen, replace_earlier=fresh and status == 0, fresh=fresh)
    return TraceResult(path, status, seen, problems)


def _project_of(command: Sequence[str]) -> Path:
    if command[0] == "-m":
        return find_root()
    script = Path(command[0])
    if not script.exists():
        raise SettingsError(f"{script} does not exist.")
    return find_root(script)


def _run_app(command: Sequence[str], root: Path, spool: Path) -> int:
    (spool / "started").touch()
    task = Task(str(root), str(spool), (spool / "started").stat().st_mtime_ns)
    environment = traced_environment({**os.environ, TASK_VARIABLE: json.dumps(task)})
    environment["FREEZE_OPS_CACHE"] = str(cache_folder())  # the app may change HOME or its folder
    with subprocess.Popen([sys.executable, *command], env=environment) as app:
        try:
            return app.wait()
        except KeyboardInterrupt:  # the usual way to end a server or a long training run
            try:
                return app.wait(timeout=3) or _INTERRUPTED
            except (subprocess.TimeoutExpired, KeyboardInterrupt):
                app.terminate()
                return app.wait() or _INTERRUPTED


def _trustworthy_part(records: list[Record], status: int, problems: list[str]) -> Record:
    """Merge the processes' records, less the loads that a bundle could not repeat. Add to `problems` why."""
    files_by_identity: dict[object, set[object]] = {}
    for record in records:
        for load in record.loads:
            files_by_identity.setdefault(load.identity, set()).add((frozenset(load.sources), load.includes))
    seen = merge(records)
    loads = []
    for load in seen.loads:
        if len(files_by_identity[load.identity]) > 1:
            # Unrecorded, each of those calls gets an error rather than the other's binary.
            problems.append(f"two calls load '{load.name}' from different files that a bundle could not tell apart.")
        elif load.failure is None or status == 0:  # or nothing shows that the library caught the failure
            loads.append(load)
    return replace(seen, loads=tuple(loads))


def _save(path: Path, seen: Record, *, replace_earlier: bool, fresh: bool) -> None:
    with Cache().lock(key_of(path)):
        if replace_earlier:
            if seen != Record() or path.exists():
                write_record(path, seen)
            return
        # A run that fails replaces nothing, even with --fresh, unless the old record is beyond reading.
        try:
            earlier = read_record(path)
        except PackError:
            if not fresh:
                raise
            earlier = Record()
        if seen != Record():
            write_record(path, merge([earlier, seen]))
