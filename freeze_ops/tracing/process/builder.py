"""Building what a traced process asks for through our cache, and leaving a record of it for run.py."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...config import ArchRequest, Settings, load_settings
from ...errors import FreezeOpsError, OpUnavailableError
from ...files import write_atomically
from ...integrations import open_context
from ...pack import NATIVE, Failure
from ...prebuild import AuditError, CompileError, Want, build_pack
from ...record import Record, write_record
from ...reporter import Reporter
from ...runtime import Call, Session, visible_gpu
from ..task import Task
from .call_site import CallSite
from .describe import describe_call, machine_folder_in
from .observer import Observer


class _StandardErrorReporter(Reporter):
    """Reports without logging, which is the app's to configure."""

    def note(self, message: str) -> None:
        os.write(2, f"freeze-ops: {message}\n".encode(errors="replace"))

    def warn(self, message: str) -> None:
        self.note(f"warning: {message}")


class Builder:
    def __init__(self, task: Task, observer: Observer) -> None:
        self._task = task
        self._observer = observer
        self._reporter = _StandardErrorReporter()

    def note(self, fields: dict[str, Any]) -> None:
        """Add these fields to the record."""
        self._leave_record(Record(**fields))

    def load_op(self, full_name: str, accelerator: str | None) -> Any:
        """Build and load an op that an integration offers."""
        try:
            return self._build_and_load([Want(full_name, "traced")], Record(), full_name, accelerator)
        except FreezeOpsError as error:
            self._leave_problem(str(error))
            raise

    def load_call(self, call: Call, jit: Callable[[], Any]) -> Any:
        """Record a call to torch's loader, and answer it as torch would."""
        site = CallSite(call, Path(self._task.root), self._task.started_ns)
        try:
            record = describe_call(site, self._observer.activity[site.package])
        except ValueError as error:
            self._leave_problem(f"a call to torch's loader cannot be recorded: {error}.")
            return jit()
        folder = machine_folder_in(record.loads[0], site.project)
        if folder:
            self._reporter.warn(
                f"the call that loads '{call.name}' spells out a path under {folder}. It will not match on a "
                "machine where that differs. Pass files as sources or include folders, found from __file__."
            )
        if call.is_standalone:
            self._leave_record(record)
            self._leave_problem(f"'{call.name}' is built with is_standalone=True, which a freeze will refuse.")
            return jit()

        result = self._try_call(call, record, site)
        if not isinstance(result, Failure):
            self._leave_record(record)
            return result
        if result.kind in ("RuntimeError", "ImportError"):
            with contextlib.suppress(Exception):  # only a load that fails for torch too may be recorded as failing
                torchs_result = jit()
                self._leave_problem(f"torch builds '{call.name}', and freeze-ops cannot: {result.message}")
                return torchs_result
        failure = replace(result, message=site.scrub(result.message))
        self._leave_record(replace(record, loads=(replace(record.loads[0], failure=failure),)))
        raise failure.as_exception()

    def _try_call(self, call: Call, record: Record, site: CallSite) -> Any:
        """Return what the call loads, or the Failure that torch would raise."""
        for source in call.sources:
            if source not in call.texts and not os.path.isfile(source):
                return Failure("FileNotFoundError", f"No such file or directory: {source!r}")
        try:
            targets = open_context(self._settings(), self._reporter).targets
            if call.with_cuda and targets.cuda is None:
                return Failure("OSError", f"'{call.name}' needs CUDA, and {targets.why_no_cuda}.")
            return self._build_and_load([], record, f"project:{call.name}")
        except CompileError as error:
            self._reporter.warn(str(error))
            errors = site.scrub(error.first_errors)
            return Failure("RuntimeError", f"Error building extension '{call.name}':\n{errors}")
        except AuditError as error:
            return Failure("ImportError", site.scrub(str(error)))
        except FreezeOpsError as error:
            self._leave_problem(str(error))
            raise

    def _build_and_load(self, wants: list[Want], record: Record, name: str, accelerator: str | None = None) -> Any:
        """Build for every Target, so that the freeze finds it compiled.

        The app must run as it would untraced, though. So if that fails, or does not cover this machine, build
        for this machine alone.
        """

        def attempt(settings: Settings) -> Any:
            pack = build_pack(open_context(settings, self._reporter), wants, record, None)
            session = Session(pack.folder)
            return session.load(session.find(name, traced=True), accelerator)

        settings = self._settings()
        try:
            return attempt(settings)
        except (CompileError, OpUnavailableError) as error:
            gpu = visible_gpu()
            archs = (ArchRequest(gpu, ptx=False),) if gpu else settings.cuda_arch
            result = attempt(replace(settings, cpu=(NATIVE,), cuda_arch=archs, accelerator=()))
            self._reporter.warn(f"{name} works on this machine, but not with these cpu and cuda-arch settings: {error}")
            return result

    def _settings(self) -> Settings:
        """Return the project's settings, less those that would refuse or add ops."""
        settings = load_settings(Path(self._task.root), after_prebuild=True)
        return replace(settings, ops=("traced",), exclude=(), glibc=None)

    def _leave_record(self, record: Record) -> None:
        write_record(self._new_spool_file("record"), record)

    def _leave_problem(self, message: str) -> None:
        write_atomically(self._new_spool_file("problem"), message.encode(errors="replace"))

    def _new_spool_file(self, kind: str) -> Path:
        return Path(self._task.spool, f"{time.time_ns()}-{os.urandom(4).hex()}.{kind}")
