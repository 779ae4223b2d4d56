"""Answering a traced process's loads through our cache, and leaving a record of each for run.py."""

from __future__ import annotations

import builtins
import contextlib
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..config import ArchRequest, Settings, load_settings
from ..errors import FreezeOpsError, OpUnavailableError
from ..files import write_atomically
from ..pack import NATIVE, Failure
from ..prebuild.assemble import CompileError
from ..prebuild.audit import AuditError
from ..prebuild.build import build
from ..prebuild.context import Context
from ..prebuild.selection import Want
from ..record import Record, TracedLoad, write_record
from ..reporter import Reporter
from ..runtime import Call, Session, gpu
from .describe import Describer
from .observer import Observer


class _ToStandardError(Reporter):
    """Not through logging, which is the app's to configure."""

    def note(self, message: str) -> None:
        os.write(2, f"freeze-ops: {message}\n".encode(errors="replace"))

    def warn(self, message: str) -> None:
        self.note(f"warning: {message}")


class Loader:
    def __init__(self, root: str, spool: str, started: int, observer: Observer) -> None:
        self._root, self._spool, self._started, self._observer = Path(root), Path(spool), started, observer
        self._reporter = _ToStandardError()
        self._from_deepspeed: dict[tuple[str, str], Any] = {}

    def note(self, **seen: Any) -> None:
        self._leave(Record(**seen))

    def for_deepspeed(self, name: str, accelerator: str, jit: Callable[[], Any]) -> Any:
        if (name, accelerator) not in self._from_deepspeed:
            wants = [Want(f"deepspeed:{name}", "traced")]
            try:
                self._from_deepspeed[name, accelerator] = self._load(wants, Record(), f"deepspeed:{name}", accelerator)
            except FreezeOpsError as error:
                self._problem(str(error))
                raise
            self.note(ops=(f"deepspeed:{name}",))
        return self._from_deepspeed[name, accelerator]

    def for_torch(self, call: Call, jit: Callable[[], Any]) -> Any:
        if not call.sources:
            return jit()  # torch's own error
        describer = Describer(call, self._root, self._started, self._observer)
        try:
            record = describer.record()
        except ValueError as error:
            self._problem(f"a call to torch's loader cannot be recorded: {error}.")
            return jit()
        if machine_path := _machine_path(record.loads[0], self._root):
            self._reporter.warn(
                f"the call that loads '{call.name}' spells out a path under {machine_path}. It will not match on a "
                "machine where that differs. Pass files as sources or include folders, found from __file__."
            )
        if call.is_standalone:
            self._leave(record)
            self._problem(f"'{call.name}' is built with is_standalone=True, which a freeze will refuse.")
            return jit()
        try:
            failure = self._refusal(call)
            result = None if failure else self._load([], record, f"project:{call.name}")
        except CompileError as error:
            self._reporter.warn(str(error))
            message = f"Error building extension '{call.name}':\n{describer.scrub(error.first_errors)}"
            failure = Failure("RuntimeError", message)
        except AuditError as error:
            failure = Failure("ImportError", describer.scrub(str(error)))
        except FreezeOpsError as error:
            self._problem(str(error))
            raise
        if failure and failure.kind in ("RuntimeError", "ImportError"):
            with contextlib.suppress(Exception):  # only a load that fails for torch too may be recorded as failing
                result = jit()
                self._problem(f"torch builds '{call.name}', and freeze-ops cannot: {failure.message}")
                return result
        if failure:
            failure = replace(failure, message=describer.scrub(failure.message))
        self._leave(replace(record, loads=(replace(record.loads[0], failure=failure),)))
        if failure:
            raise getattr(builtins, failure.kind)(failure.message)
        return result

    def _refusal(self, call: Call) -> Failure | None:
        """What torch would raise before it compiled anything."""
        for source in call.sources:
            if source not in call.texts and not os.path.isfile(source):
                return Failure("FileNotFoundError", f"No such file or directory: {source!r}")
        if call.with_cuda and (context := Context(self._settings(), self._reporter)).cuda is None:
            return Failure("OSError", f"'{call.name}' needs CUDA, and {context.without_cuda}.")
        return None

    def _load(self, wants: list[Want], record: Record, name: str, accelerator: str | None = None) -> Any:
        """Build for every Target, so that the freeze compiles nothing. The app must run as it would untraced,
        though, so if that fails or does not cover this machine, build for this machine alone."""

        def attempt(settings: Settings) -> Any:
            session = Session(build(Context(settings, self._reporter), wants, record, None).folder)
            return session.load(session.find(name, traced=True), accelerator)

        settings = self._settings()
        try:
            return attempt(settings)
        except (CompileError, OpUnavailableError) as error:
            here = gpu.visible_gpu()
            archs = (ArchRequest(here, False),) if here else settings.cuda_arch
            result = attempt(replace(settings, cpu=(NATIVE,), cuda_arch=archs, accelerator=()))
            self._reporter.warn(f"{name} works on this machine, but not with these cpu and cuda-arch settings: {error}")
            return result

    def _settings(self) -> Settings:
        return replace(load_settings(self._root, after_prebuild=True), ops=("traced",), exclude=(), glibc=None)

    def _leave(self, record: Record) -> None:
        write_record(self._new_file("record"), record)

    def _problem(self, message: str) -> None:
        write_atomically(self._new_file("problem"), message.encode(errors="replace"))

    def _new_file(self, kind: str) -> Path:
        return self._spool / f"{time.time_ns()}-{os.urandom(4).hex()}.{kind}"


def _machine_path(load: TracedLoad, project: Path) -> str:
    """A folder of this machine that is part of a load's identity, in a flag or in generated text."""
    flags = (*load.signature.cflags, *load.signature.cuda_cflags, *load.signature.ldflags)
    texts = [*flags, *(line for file in load.generated for line in file.lines if "#" in line)]
    folders = (f"{folder}{os.sep}" for folder in (project, Path.home(), tempfile.gettempdir()))
    return next((folder for folder in folders if any(folder in text for text in texts)), "")
