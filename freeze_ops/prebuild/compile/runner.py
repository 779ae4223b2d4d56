"""Running one step's tool in a workspace, and storing its output with the facts that it rests on."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...cache import Output
from ...files import changed_ns
from ...record import GENERATED
from ..context import Context
from . import facts
from .dependencies import Dependencies
from .failure import Failed, describe_failure
from .steps import Step
from .watcher import Watcher, read_log

# 1980. It fixes __DATE__ and __TIME__, so that two builds give the same bytes.
_DEFAULT_EPOCH = "315532800"
# Otherwise ccache does not run the preprocessor, and misses a new header that hides another.
_CCACHE_SETTINGS = {"CCACHE_NODIRECT": "1", "CCACHE_NODEPEND": "1"}
# What makes the assembler read a file.
_ASSEMBLER_READS = re.compile(rb"\.(incbin|include)\b\s*(\\?\"|\"?\s*\"\\)")


class Runner:
    """Any thread may run a step, and `stop_all` ends them all."""

    def __init__(self, context: Context) -> None:
        self.steps_run = 0
        self.stopping = threading.Event()
        self._cache = context.cache
        self._platform = context.platform
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()

    def run(self, step: Step, watcher: Watcher) -> Output | Failed:
        with self._cache.workspace() as workspace:
            self._fill_workspace(workspace, step)
            variables = watcher.start_log(workspace)
            started_ns = changed_ns(workspace.stat())  # by the file system's clock
            with self._lock:
                self.steps_run += 1
            status, printed = self._execute(step.command, workspace, variables)
            output = workspace / step.output
            if status != 0 or not output.is_file():
                return describe_failure(self._cache, step, status, os.fsdecode(printed))
            if step.is_link:
                self._platform.make_relocatable(output)
            return self._cache.store(step.key, output, self._facts_of(step, workspace, started_ns))

    def preprocessed_digest(self, step: Step) -> str:
        """Return the digest of a compile's preprocessed text, or "" if that does not stand for all that it reads."""
        if not step.preprocessing or any(argument.startswith("@") for argument in step.arguments):
            return ""
        with self._cache.workspace() as workspace:
            self._fill_workspace(workspace, step)
            status, text = self._execute([*step.program, *step.preprocessing], workspace, {})
        if status != 0 or _ASSEMBLER_READS.search(text):
            return ""
        return hashlib.sha256(text).hexdigest()

    def stop_all(self) -> None:
        with self._lock:
            self.stopping.set()
            for process in self._running:
                self._platform.kill_tree(process)

    def _facts_of(self, step: Step, workspace: Path, started_ns: int) -> dict[str, str]:
        reported = [] if step.is_link else self._platform.files_compiled(workspace)
        dependencies = Dependencies(step, workspace, started_ns)
        if dependencies.add_lookups(read_log(workspace), reported):
            return dependencies.facts
        # Unwatched, a compile is as good as its preprocessed text. A link has none, and so is never reused.
        digest = self.preprocessed_digest(step) or facts.UNKNOWN
        dependencies.add_reported(reported)
        return {**dependencies.facts, facts.PREPROCESSED: digest}

    def _fill_workspace(self, workspace: Path, step: Step) -> None:
        for name, folder in step.links.folders:
            self._platform.link_folder(workspace / name, folder)
        for name, text in step.generated:
            path = workspace / GENERATED / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode(errors="surrogateescape"))
        for each in step.objects:
            shutil.copyfile(each.path, workspace / each.name)

    def _execute(self, command: Sequence[str], workspace: Path, variables: Mapping[str, str]) -> tuple[int, bytes]:
        """Run a tool, and return its exit status and what it printed."""
        environment = {"SOURCE_DATE_EPOCH": _DEFAULT_EPOCH, **os.environ, **_CCACHE_SETTINGS, **variables}
        environment |= {"LC_ALL": "C", "PWD": str(workspace)}
        with self._lock:
            if self.stopping.is_set():
                raise InterruptedError
            process = subprocess.Popen(
                command,
                cwd=workspace,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=environment,
                start_new_session=True,
            )
            self._running.add(process)
        printed, _ = process.communicate()
        with self._lock:
            self._running.discard(process)
            if self.stopping.is_set() and process.returncode != 0:
                raise InterruptedError
        return process.returncode, printed
