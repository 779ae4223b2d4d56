"""Running steps: one pool of jobs for every op and variant, each distinct step once, through the cache."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import threading
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from ..cache import Output
from ..files import file_digest
from ..record import GENERATED
from ..toolchain import default_jobs, this_platform
from .context import Context
from .steps import Step

_ERROR_LINE = re.compile(r"\berror\b|undefined reference|cannot find|No space left|\bfatal\b|Killed", re.I)


@dataclass(frozen=True)
class Failed:
    step: Step
    first_errors: str
    log: Path


class Pool:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._cache = context.cache
        # Every file that a result depends on, with its digest.
        self.inputs: dict[str, str] = {}
        self.ran = 0
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()
        self._stopping = False

    def run(self, steps: Iterable[Step], vital: Collection[Step] = ()) -> dict[Step, Output | Failed]:
        """The result of each step. When a `vital` one fails the rest are stopped, and have no result."""
        found = {step: self._cached(step) for step in dict.fromkeys(steps)}
        results: dict[Step, Output | Failed] = {step: output for step, output in found.items() if output}
        if waiting := [step for step in found if step not in results]:
            results |= self._run_all(waiting, vital)
        return results

    def _run_all(self, steps: list[Step], vital: Collection[Step]) -> dict[Step, Output | Failed]:
        from concurrent.futures import ThreadPoolExecutor, as_completed

        jobs = min(self._context.settings.jobs or default_jobs(), len(steps))
        progress = self._context.reporter.progress
        progress(0, len(steps), f"{'linking' if steps[0].objects else 'compiling'}, {jobs} at a time")
        results: dict[Step, Output | Failed] = {}
        self._stopping = False
        executor = ThreadPoolExecutor(jobs)
        try:
            futures = {executor.submit(self._run_once, step): step for step in steps}
            for future in as_completed(futures):
                step = futures[future]
                results[step] = future.result()
                progress(len(results), len(steps), step.label)
                if isinstance(results[step], Failed) and step in vital:
                    break
        finally:
            with self._lock:
                self._stopping = True
                for process in self._running:
                    this_platform().kill_tree(process)
            executor.shutdown(cancel_futures=True)
        return results

    def _cached(self, step: Step) -> Output | None:
        def digest_of(name: str) -> str:
            path = step.links.absolute(name)
            if path not in self.inputs:
                self.inputs[path] = file_digest(path)
            return self.inputs[path]

        return self._cache.find(step.key, digest_of)

    def _run_once(self, step: Step) -> Output | Failed:
        # Another build may be at the same step. Wait for it, and then its result is in the cache.
        with self._cache.lock(step.key, give_up=lambda: self._stopping):
            if output := self._cached(step):
                return output
            with self._cache.workspace() as workspace:
                _furnish(workspace, step)
                started = workspace.stat().st_ctime_ns  # by the file system's clock
                status, printed = self._execute(step, workspace)
                if status != 0 or not (workspace / step.output).is_file():
                    return self._failure(step, status, printed)
                if step.objects and self._context.platform.uses_elf:
                    self._context.platform.make_relocatable(workspace / step.output)  # conda's compilers add their own
                names = (
                    self._context.platform.files_linked(workspace, printed)
                    if step.objects
                    else self._context.platform.files_compiled(workspace)
                )
                inside = re.compile("^" + re.escape(f"{workspace}{os.sep}"), re.I)
                reads = self._digests(step, [inside.sub("", name).replace(os.sep, "/") for name in names], started)
                return self._cache.store(step.key, workspace / step.output, reads)

    def _execute(self, step: Step, workspace: Path) -> tuple[int, str]:
        with self._lock:
            if self._stopping:
                raise InterruptedError
            process = subprocess.Popen(
                [*step.launcher, *step.program, *step.arguments],
                cwd=workspace,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env={**os.environ, "LC_ALL": "C", "PWD": str(workspace), "SOURCE_DATE_EPOCH": _epoch()},
                start_new_session=True,
            )
            self._running.add(process)
            self.ran += 1
        printed = process.communicate()[0]
        with self._lock:
            self._running.discard(process)
            if self._stopping and process.returncode:
                raise InterruptedError
        return process.returncode, os.fsdecode(printed)

    def _digests(self, step: Step, names: list[str], started: int) -> dict[str, str]:
        read, shadows = step.watched(names)
        digests = {}
        for name in (*read, *shadows):
            path = step.links.absolute(name)
            digest = file_digest(path)
            # We cannot say what the compiler saw of a file that has changed since it started.
            is_sure = os.stat(path).st_ctime_ns <= started if digest else name in shadows
            digests[name] = digest if is_sure else "unknown"
            self.inputs[path] = digest if is_sure else "changed"
        return digests

    def _failure(self, step: Step, status: int, printed: str) -> Failed:
        for name, folder in step.links.folders:
            printed = re.sub(rf"(?<![\w/])({GENERATED}/\.\./)?{name}/", str(folder).replace("\\", "/") + "/", printed)
        command = shlex.join([*step.launcher, *step.program, *step.arguments])
        links = "".join(f"# {name} is {folder}\n" for name, folder in step.links.folders)
        log = self._cache.write_log(f"{step.label.partition(' ')[0]}-{step.key[:8]}", f"{links}{command}\n\n{printed}")
        lines = printed.strip().splitlines()
        errors = [line for line in lines if _ERROR_LINE.search(line)][:5] or lines[-5:]
        return Failed(step, "\n".join(f"  {line[:400]}" for line in errors or [f"status {status}"]), log)


def _epoch() -> str:
    """Fixes __DATE__ and __TIME__, so that two builds give the same bytes."""
    return os.environ.get("SOURCE_DATE_EPOCH", "315532800")


def _furnish(workspace: Path, step: Step) -> None:
    for name, folder in step.links.folders:
        this_platform().link_folder(workspace / name, folder)
    for name, text in step.generated:
        path = workspace / GENERATED / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(errors="surrogateescape"))
    for name, path, _ in step.objects:
        shutil.copyfile(path, workspace / name)
