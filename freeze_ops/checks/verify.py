"""Loading every op inside the real bundle, and then proving it on runs of the app."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..config import TRACE_RECORD, Run, Settings, console_scripts, find_root, load_settings
from ..errors import PackError, SettingsError
from ..record import Record, read_record
from ..reporter import Reporter
from ..runtime import SELFCHECK_VARIABLE
from ..tracing import Program, check_inputs, find_program, resolve_run
from .bundle import find_executable, open_app
from .emulation import model_for
from .keep import check_keepable, keep
from .proof.diagnosis import Diagnosis
from .proof.finding import Finding
from .proof.process import Echo
from .proof.prove import Proof, Trial
from .proof.unfrozen import Unfrozen
from .proof.workplace import Workplace, hidden_paths
from .sandbox import Sandbox

# Default time limits in seconds, and how many times as long they are under qemu.
_OPS_TIMEOUT = 600
_RUN_TIMEOUT = 1800
_EMULATION_FACTOR = 4


class Request(NamedTuple):
    """What `verify` is asked to do."""

    bundle: Path
    # The one run to do instead of the declared ones, if any. Its command is only the app's arguments.
    single: Run | None = None
    # The script or console script to compare that with.
    against: str = ""
    cpu: str | None = None
    # A time limit that takes the place of every declared run's.
    timeout: float | None = None
    keep: Path | None = None
    # Is given what a single run prints.
    echo: Echo | None = None
    # Where the project is. By default that is the nearest above the bundle, or else above the current folder.
    root: Path | None = None


def verify(request: Request, reporter: Reporter) -> Iterator[Finding]:
    """Check a bundle's ops, and then do the single run or the declared ones. Bad input is refused first."""
    return _Verification(request, reporter).findings()


class _Verification:
    def __init__(self, request: Request, reporter: Reporter) -> None:
        self._request = request
        self._reporter = reporter
        path = request.bundle.absolute()
        self._root = request.root or find_root(path)
        self._trials = self._declared_trials() if request.single is None else [self._single_trial(request.single)]
        self._bundle = open_app(path, needs_pack=not self._trials)
        executable = find_executable(self._bundle, path).resolve()
        self._sandbox = Sandbox(executable, self._bundle.path.resolve(), model_for(request.cpu) if request.cpu else "")
        self._patience = _EMULATION_FACTOR if request.cpu else 1
        if request.keep is not None:
            check_keepable(request.keep)
        # The file name of the script that the bundle was made from, where its runtime says.
        self._script = ""

    def findings(self) -> Iterator[Finding]:
        self._reporter.note(f"running {self._sandbox.executable.name} {self._sandbox.description}")
        with tempfile.TemporaryDirectory(prefix="freeze-ops-verify-") as folder:
            scratch = Path(folder).resolve()
            if self._bundle.manifest is not None:
                yield from self._check_ops(scratch / "ops")
            written: dict[str, Path] = {}
            for number, trial in enumerate(self._trials):
                if trial.run.name and not self._is_for_this_bundle(trial):
                    yield Finding("skipped", f"run {trial.run.name}", "it is a run of another program")
                    continue
                proof = self._proof_of(trial, scratch / str(number))
                reports_loads = bool(self._script) or self._bundle.manifest is None
                yield from proof.findings(self._bundle, reports_loads=reports_loads)
                if proof.written is not None:
                    written[self._kept_name(trial, written)] = proof.written
            if self._request.keep is not None and written:
                keep(written, self._request.keep)

    # Which runs.

    def _settings(self) -> Settings:
        return load_settings(self._root, after_prebuild=True)

    def _declared_trials(self) -> list[Trial]:
        settings = self._settings()
        trials = []
        for run in settings.runs:
            program, arguments = resolve_run(run, settings.folder, self._root)
            trials.append(Trial(run, arguments, settings.folder, Unfrozen(settings, program)))
        return trials

    def _single_trial(self, run: Run) -> Trial:
        check_inputs(run, Path.cwd())
        unfrozen = None
        if self._request.against:
            program = find_program(self._request.against, Path.cwd(), self._root)
            if program.script is not None:
                self._root = find_root(program.script)
            unfrozen = Unfrozen(self._settings(), program)
        return Trial(run, list(run.command), Path.cwd(), unfrozen, self._request.echo)

    def _is_for_this_bundle(self, trial: Trial) -> bool:
        """Return whether a declared run starts the program that the bundle was made from."""
        assert trial.unfrozen is not None
        program = trial.unfrozen.program
        programs = {each.unfrozen.program for each in self._trials if each.unfrozen}
        same = list(filter(self._was_made_from, programs))
        if same:
            return program in same
        # It may have been made from a launcher that the author wrote, under any name.
        own_scripts = console_scripts(self._root)
        is_another = self._sandbox.executable.stem in own_scripts or self._script.endswith("-script.py")
        if program.script is not None:
            is_another |= bool(self._script) or (program.script.parent / f"{self._sandbox.executable.stem}.py").exists()
        elif program.function:
            is_another |= program.name not in own_scripts
        return len(programs) == 1 and not is_another

    def _was_made_from(self, program: Program) -> bool:
        return self._script == program.launcher_name or self._sandbox.executable.stem == program.name

    # Doing them.

    def _check_ops(self, scratch: Path) -> list[Finding]:
        place = Workplace(scratch, self._root, (), is_isolated=self._sandbox.is_isolated)
        place.prepare()
        timeout = max(self._request.timeout or 0, _OPS_TIMEOUT * self._patience)
        ending, reports = self._sandbox.run(place, Run("", (), env=((SELFCHECK_VARIABLE, "1"),), timeout=timeout), [])
        findings = [report for report in reports if report.status in ("loaded", "skipped", "failed")]
        for report in reports:
            if report.status == "done":
                self._script = report.subject
                return self._with_kernels_counted(findings)
        lines = [f"it ended with status {ending.status} before its ops were checked"]
        if ending.status is None:
            lines = [f"its ops had not all loaded after the timeout of {timeout:g} s"]
        lines += filter(None, [self._diagnosis(place).cause_of(ending)])
        return [*findings, Finding("failed", self._sandbox.executable.name, "\n".join(lines + ending.last_lines()))]

    def _with_kernels_counted(self, findings: list[Finding]) -> list[Finding]:
        """Put one finding in the place of all the generated kernels that had the same."""
        kernels = {op.full_name: op.provider for op in self._bundle.ops if op.is_kernel}
        counts: Counter[tuple[str, str, str]] = Counter()
        others = []
        for finding in findings:
            if finding.subject in kernels and not finding.is_failure:
                counts[finding.status, kernels[finding.subject], finding.detail] += 1
            else:
                others.append(finding)
        for (status, provider, detail), count in sorted(counts.items()):
            others.append(Finding(status, provider, f"{count} kernels: {detail}"))
        return others

    def _proof_of(self, trial: Trial, scratch: Path) -> Proof:
        run = trial.run
        if run.name:
            timeout = self._request.timeout or (run.timeout or _RUN_TIMEOUT) * self._patience
            trial = trial._replace(run=replace(run, timeout=timeout))
            self._reporter.note(f"doing the run {run.name}, unfrozen and then frozen")
        for name in hidden_paths(run, trial.arguments, trial.origin, self._sandbox.visible):
            if self._sandbox.is_isolated or not os.path.isabs(name):
                self._reporter.warn(_hidden_path_warning(run, name))
        place = Workplace(scratch, trial.origin, run.inputs, is_isolated=self._sandbox.is_isolated)
        return Proof(trial, self._sandbox, place, self._diagnosis(place))

    def _diagnosis(self, place: Workplace) -> Diagnosis:
        record = Record()
        with contextlib.suppress(PackError, SettingsError):  # it only sharpens the advice
            record = read_record(self._root / TRACE_RECORD)
        return Diagnosis(self._bundle, record, place, self._root)

    def _kept_name(self, trial: Trial, taken: dict[str, Path]) -> str:
        """Return the folder under --keep for a run. A single run's is that folder itself."""
        name = re.sub(r"[^\w-]", "_", trial.run.name)
        while name in taken:
            name += "_"
        return name


def _hidden_path_warning(run: Run, name: str) -> str:
    if run.name:
        return f"the run {run.name} names {name}, which is hidden from the app. If the app reads it, add it to inputs."
    return f"{name} is on this machine, and is hidden from the app. If the app reads it, add --input {name}."
