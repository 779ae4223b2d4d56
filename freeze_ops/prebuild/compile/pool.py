"""Running steps: one pool of jobs for every op and variant, each distinct step once, through the cache."""

from __future__ import annotations

import contextvars
import os
import shutil
import subprocess
import threading
from collections.abc import Collection, Iterable
from pathlib import Path

from ...cache import Output
from ...files import file_digest
from ...record import GENERATED
from ...toolchain import default_jobs
from ..context import Context
from .dependencies import UNKNOWN, digest_dependencies
from .failure import Failed, describe_failure
from .steps import Step

# 1980. It fixes __DATE__ and __TIME__, so that two builds give the same bytes.
_DEFAULT_EPOCH = "315532800"


class Pool:
    def __init__(self, context: Context) -> None:
        # Every file that a result depends on, with its digest.
        self.inputs: dict[str, str] = {}
        self.steps_run = 0
        self._context = context
        self._cache = context.cache
        self._platform = context.platform
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._stopping = threading.Event()

    def run(self, steps: Iterable[Step], vital: Collection[Step] = ()) -> dict[Step, Output | Failed]:
        """Return the result of each step. When a `vital` one fails the rest are stopped, and have no result."""
        results: dict[Step, Output | Failed] = {}
        to_run = []
        for step in dict.fromkeys(steps):
            cached = self._find_in_cache(step)
            if cached is None:
                to_run.append(step)
            else:
                results[step] = cached
        if to_run:
            results |= self._run_side_by_side(to_run, vital)
        return results

    def _find_in_cache(self, step: Step) -> Output | None:
        def digest_of(name: str) -> str:
            path = step.links.absolute(name)
            if path not in self.inputs:
                self.inputs[path] = file_digest(path)
            return self.inputs[path]

        return self._cache.find(step.key, digest_of)

    def _run_side_by_side(self, steps: list[Step], vital: Collection[Step]) -> dict[Step, Output | Failed]:
        from concurrent.futures import ThreadPoolExecutor, as_completed

        jobs = min(self._context.settings.jobs or default_jobs(), len(steps))
        progress = self._context.reporter.progress
        activity = "linking" if steps[0].is_link else "compiling"
        progress(0, len(steps), f"{activity}, {jobs} at a time")

        results: dict[Step, Output | Failed] = {}
        self._stopping.clear()
        executor = ThreadPoolExecutor(jobs)
        try:
            futures = {}
            for step in steps:
                # With our context variables, by which a tracer knows that this work is not the app's.
                futures[executor.submit(contextvars.copy_context().run, self._run_once, step)] = step
            for future in as_completed(futures):
                step = futures[future]
                results[step] = future.result()
                progress(len(results), len(steps), step.label)
                if isinstance(results[step], Failed) and step in vital:
                    break
        finally:
            self._stop_all()
            executor.shutdown(cancel_futures=True)
        return results

    def _stop_all(self) -> None:
        with self._lock:
            self._stopping.set()
            for process in self._running:
                self._platform.kill_tree(process)

    def _run_once(self, step: Step) -> Output | Failed:
        # Another build may be at the same step. Wait for it, and then its result is in the cache.
        with self._cache.lock(step.key, give_up=self._stopping.is_set):
            cached = self._find_in_cache(step)
            if cached is not None:
                return cached
            with self._cache.workspace() as workspace:
                return self._run_in(workspace, step)

    def _run_in(self, workspace: Path, step: Step) -> Output | Failed:
        self._fill_workspace(workspace, step)
        started_ns = workspace.stat().st_ctime_ns  # by the file system's clock
        status, printed = self._execute(step, workspace)
        output = workspace / step.output
        if status != 0 or not output.is_file():
            return describe_failure(self._cache, step, status, printed)

        if step.is_link:
            self._platform.make_relocatable(output)
            reported = self._platform.files_linked(workspace, printed)
        else:
            reported = self._platform.files_compiled(workspace)
        digests = digest_dependencies(step, workspace, reported, started_ns)
        for name, digest in digests.items():
            self.inputs[step.links.absolute(name)] = "changed" if digest == UNKNOWN else digest
        return self._cache.store(step.key, output, digests)

    def _fill_workspace(self, workspace: Path, step: Step) -> None:
        for name, folder in step.links.folders:
            self._platform.link_folder(workspace / name, folder)
        for name, text in step.generated:
            path = workspace / GENERATED / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode(errors="surrogateescape"))
        for each in step.objects:
            shutil.copyfile(each.path, workspace / each.name)

    def _execute(self, step: Step, workspace: Path) -> tuple[int, str]:
        """Run the tool, and return its exit status and what it printed."""
        environment = {"SOURCE_DATE_EPOCH": _DEFAULT_EPOCH, **os.environ, "LC_ALL": "C", "PWD": str(workspace)}
        with self._lock:
            if self._stopping.is_set():
                raise InterruptedError
            process = subprocess.Popen(
                step.command,
                cwd=workspace,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=environment,
                start_new_session=True,
            )
            self._running.add(process)
            self.steps_run += 1
        printed, _ = process.communicate()
        with self._lock:
            self._running.discard(process)
            if self._stopping.is_set() and process.returncode != 0:
                raise InterruptedError
        return process.returncode, os.fsdecode(printed)
