"""One run: unfrozen if there is something to compare with, then frozen, and then the verdict."""

from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from ...config import Run
from ...integrations import integration_classes, is_optional
from ...pack import fold_name, split_name
from ...record import Record
from ..bundle import Bundle
from ..sandbox import Sandbox
from .compare import both_sides, count_lines, output_differences, text_difference
from .diagnosis import Diagnosis
from .finding import Finding
from .process import Echo, Ending, Listener
from .unfrozen import Reference, Unfrozen
from .workplace import Workplace

_STREAMS = ("standard output", "standard error")


class Trial(NamedTuple):
    """A run to do."""

    run: Run
    arguments: list[str]
    # The folder that its paths are relative to.
    origin: Path
    # What to compare it with, if anything.
    unfrozen: Unfrozen | None = None
    echo: Echo | None = None


class Proof:
    def __init__(self, trial: Trial, sandbox: Sandbox, place: Workplace, diagnosis: Diagnosis) -> None:
        # The frozen app's working folder afterwards, once it has run.
        self.written: Path | None = None
        self._trial = trial
        self._run = trial.run
        self._sandbox = sandbox
        self._place = place
        self._diagnosis = diagnosis
        self._subject = f"run {trial.run.name}" if trial.run.name else sandbox.executable.name

    def findings(self, bundle: Bundle, *, reports_loads: bool) -> list[Finding]:
        """Do the run. `reports_loads` is False for a bundle whose runtime is too old to say what it loaded."""
        trial = self._trial
        reference = None
        if trial.unfrozen is not None:
            reference = trial.unfrozen.run(trial.run, trial.arguments, self._place, self._listeners("unfrozen"))
            if reference.ending.status is None or (reference.ending.status and trial.run.name):
                return [self._failure(self._unfrozen_failure(reference.ending))]

        self._place.prepare()
        ending, reports = self._sandbox.run(
            self._place, trial.run, trial.arguments, self._listeners("frozen"), trial.echo
        )
        self.written = self._place.set_aside("frozen")

        misses = _misses(reports)
        slowdowns = _slowdowns(reports, is_declared=bool(trial.run.name))
        if ending.status != (reference.ending.status if reference else 0):
            return [*misses, self._failure(self._wrong_ending(ending, reference, has_miss=bool(misses)))]
        if reference is None:
            return [*misses, *slowdowns, Finding("ran", self._subject, str(ending))]

        differences = self._printed_differences()
        differences += output_differences(trial.run.outputs, reference.written, self.written, trial.run.tolerance)
        loaded = _loaded_frozen(reports, bundle)
        if reports_loads:
            differences += _op_differences(_loaded_unfrozen(reference.seen, bundle), loaded)
        if not differences:
            return [*misses, *slowdowns, Finding("ran", self._subject, self._agreement(ending, loaded))]
        differences += filter(None, [self._diagnosis.files_lacked(reference.seen)])
        return [*misses, *slowdowns, self._failure("\n".join(differences))]

    def _failure(self, detail: str) -> Finding:
        return Finding("failed", self._subject, detail)

    # What was printed.

    def _listeners(self, side: str) -> tuple[Listener, Listener]:
        stdout, stderr = (self._place.scratch / f"{side} {stream}" for stream in _STREAMS)
        stdout.touch()
        stderr.touch()
        if self._run.match is not None:
            pattern = re.compile(self._run.match)
            return Listener(pattern, stdout), Listener(pattern, stderr)
        if self._trial.unfrozen is not None and not self._run.name:
            return Listener(re.compile(""), stdout), Listener()
        return Listener(), Listener()

    def _printed_differences(self) -> list[str]:
        differences = []
        for stream in _STREAMS:
            what = stream if self._run.match is None else f"those that match selects in {stream}"
            unfrozen, frozen = (self._place.scratch / f"{side} {stream}" for side in ("unfrozen", "frozen"))
            differences.append(text_difference(what, unfrozen, frozen, self._run.tolerance))
        if self._run.match is not None and not any(differences) and not self._lines_compared():
            return [f"match is {shlex.quote(self._run.match)}, which selects no line, so nothing was compared."]
        return list(filter(None, differences))

    def _lines_compared(self) -> int:
        return sum(count_lines(self._place.scratch / f"frozen {stream}") for stream in _STREAMS)

    # Verdicts.

    def _agreement(self, ending: Ending, loaded: set[str]) -> str:
        same = [str(ending)]
        if self._lines_compared():
            same.append(f"{self._lines_compared()} printed lines")
        if self._run.outputs:
            same.append(f"the outputs {', '.join(self._run.outputs)}")
        if loaded:
            same.append(f"the ops {', '.join(sorted(loaded))}")
        words = f"as unfrozen: {'; '.join(same)}"
        if self._run.name and self._run.match is None and not self._run.outputs:
            words += ". No result was compared, since the run has neither match nor outputs"
        return words

    def _wrong_ending(self, ending: Ending, reference: Reference | None, *, has_miss: bool) -> str:
        if ending.status is None:
            lines = [
                f"it had not ended after its timeout of {self._run.timeout:g} s, and was stopped.",
                "Raise the timeout if it is only slow. If it hangs, it may be waiting for input or the network.",
            ]
        else:
            lines = [str(ending) if reference is None else f"{ending}, and unfrozen {reference.ending}"]
            cause = "" if has_miss else self._diagnosis.cause_of(ending)
            if not cause and not has_miss and reference is not None:
                cause = self._diagnosis.files_lacked(reference.seen)
            lines += filter(None, [cause])
        return "\n".join([*lines, *_quoted(ending)])

    def _unfrozen_failure(self, ending: Ending) -> str:
        outcome = str(ending)
        if ending.status is None:
            outcome += f" of {self._run.timeout:g} s"
        lines = [f"it fails unfrozen too, in a folder with only its inputs: {outcome}"]
        if "No such file" in ending.tail or "Read-only" in ending.tail:  # any other cause is not the bundle's
            lines += filter(None, [self._diagnosis.cause_of(ending)])
        return "\n".join([*lines, *_quoted(ending)])


def _quoted(ending: Ending) -> list[str]:
    lines = ending.last_lines()
    if not lines:
        return ["It printed nothing."]
    return ["Its last lines were:", *lines]


# Ops.


def _misses(reports: list[Finding]) -> list[Finding]:
    misses = {}
    for report in reports:
        if report.status == "missed":
            misses[report.subject] = Finding("failed", report.subject, f"the app asked for it: {report.detail}")
    return list(misses.values())


def _slowdowns(reports: list[Finding], *, is_declared: bool) -> list[Finding]:
    """Return the code that ran without its kernels. A declared run was traced, and so should have had them."""
    slowdowns = []
    for report in reports:
        if report.status == "eager":
            detail = f"{report.detail}.\nRun `freeze-ops trace` on this run, and build the app again."
            slowdowns.append(Finding("failed" if is_declared else "skipped", report.subject, detail))
    return slowdowns


def _loaded_frozen(reports: list[Finding], bundle: Bundle) -> set[str]:
    return _comparable({report.subject for report in reports if report.status == "used"}, bundle)


def _loaded_unfrozen(seen: Record, bundle: Bundle) -> set[str]:
    return _comparable({*seen.ops, *(load.name for load in seen.loads if load.failure is None)}, bundle)


def _comparable(names: set[str], bundle: Bundle) -> set[str]:
    """Return ops' bare names, less those that load without the app asking, which only one side would report."""
    parts = {integration.name for integration in integration_classes() if integration.ops_are_parts}
    required: set[str] = set()
    for op in bundle.ops:
        required.update(map(fold_name, op.requires))
        if is_optional(op) and all(variant.cpu_features for variant in op.variants):
            required.add(op.name)
    bare_names = set()
    for provider, name in map(split_name, map(fold_name, names)):
        if provider not in parts and name not in required:
            bare_names.add(name)
    return bare_names


def _op_differences(unfrozen: set[str], frozen: set[str]) -> list[str]:
    if unfrozen == frozen:
        return []
    heading = "the ops that were loaded differ"
    if unfrozen - frozen:
        heading += f", so the frozen app fell back to other code for {', '.join(sorted(unfrozen - frozen))}"
    sides = [", ".join(sorted(names)) or "none" for names in (unfrozen, frozen)]
    return [both_sides(heading, *sides)]
