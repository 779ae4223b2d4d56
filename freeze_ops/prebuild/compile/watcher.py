"""Hearing from the tools themselves which paths they open and look for, through csrc/watch_lookups.c."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...cache import key_of
from ...files import file_digest
from ...installed import data_folder
from ..context import Context

READ, WROTE, TESTED, LISTED, PROGRAM, LIBRARY = "rwtlxs"
_LOG = "lookups"


class Lookup(NamedTuple):
    """An entry of the log."""

    pid: int
    kind: str
    # What was at the path then. All three are 0 if nothing was.
    mode: int
    inode: int
    changed_ns: int
    path: str


class Watcher(NamedTuple):
    # The library to preload, or "" where tools cannot be watched.
    library: str = ""

    def start_log(self, workspace: Path) -> dict[str, str]:
        """Return the variables under which a tool logs into its workspace."""
        if not self.library:
            return {}
        (workspace / _LOG).touch()
        return {
            "LD_PRELOAD": f"{self.library} {os.environ.get('LD_PRELOAD', '')}".strip(),
            "FREEZE_OPS_LOOKUPS": str(workspace / _LOG),
        }


def read_log(workspace: Path) -> list[Lookup]:
    """Return what the tools in a workspace have logged, in order."""
    try:
        entries = os.fsdecode((workspace / _LOG).read_bytes()).split("\0")[:-1]
    except FileNotFoundError:
        return []
    lookups = []
    for entry in entries:
        pid, kind, mode, inode, changed_ns, path = entry.split(" ", 5)
        lookups.append(Lookup(int(pid), kind, int(mode), int(inode), int(changed_ns), path))
    return lookups


@contextlib.contextmanager
def open_watcher(context: Context) -> Iterator[Watcher]:
    """Provide a Watcher, which has a library only if that was seen to work."""
    library = _build_library(context) if context.platform.uses_elf else None
    if library is None:
        yield Watcher()
        return
    with open(library, "rb") as file, context.cache.workspace() as workspace:
        # LD_PRELOAD cannot name a path that has a space or a colon.
        watcher = Watcher(f"/proc/{os.getpid()}/fd/{file.fileno()}")
        environment = {**os.environ, **watcher.start_log(workspace)}
        subprocess.run(["/bin/sh", "-c", ":"], env=environment, capture_output=True)
        yield watcher if read_log(workspace) else Watcher()


def _build_library(context: Context) -> Path | None:
    source = data_folder("csrc") / "watch_lookups.c"
    # It runs inside the tools, so it is for this machine even where they compile for another.
    compiler = shutil.which("cc", path=os.defpath) or context.compiler.command[0]
    key = key_of("watcher", file_digest(source), file_digest(compiler), os.uname().machine)
    with context.cache.lock(key):
        built = context.cache.find(key, str)
        if built is not None:
            return built.path
        with context.cache.workspace() as workspace:
            command = [compiler, "-shared", "-fPIC", "-x", "c", str(source), "-o", "out.so", "-ldl"]
            if subprocess.run(command, cwd=workspace, capture_output=True).returncode != 0:
                return None
            return context.cache.store(key, workspace / "out.so", {}).path
