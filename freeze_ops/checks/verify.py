"""Loading every op inside the real bundle, and then running the app."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import PackError, SettingsError
from ..runtime import REPORT_VARIABLE, SELFCHECK_VARIABLE
from .bundle import Bundle, open_bundle
from .emulation import model_for
from .sandbox import Sandbox


class Finding(NamedTuple):
    # "loaded", "skipped", "ran" or "failed".
    status: str
    subject: str
    detail: str


def verify(
    path: Path, arguments: Sequence[str] | None, cpu: str | None, announce: Callable[[str], None]
) -> list[Finding]:
    """Check a bundle's ops, and then, unless `arguments` is None, run the app with them."""
    bundle = open_bundle(path.absolute())
    qemu_model = model_for(cpu) if cpu else ""
    executable = _find_executable(bundle, path.absolute()).resolve()
    with tempfile.TemporaryDirectory(prefix="freeze-ops-verify-") as scratch:
        sandbox = Sandbox(executable, bundle.path.resolve(), Path(scratch).resolve(), qemu_model)
        announce(f"running {executable.name} {sandbox.description}")
        findings = _check_ops(sandbox)
        if arguments is not None:
            findings += _check_run(sandbox, arguments)
    return findings


def _check_ops(sandbox: Sandbox) -> list[Finding]:
    status, printed, reports = _run(sandbox, [], {SELFCHECK_VARIABLE: "1"}, quiet=True)
    findings = [report for report in reports if report.status in ("loaded", "skipped", "failed")]
    if not any(report.status == "done" for report in reports):
        lines = [f"it ended with status {status} before its ops were checked", *printed.splitlines()[-8:]]
        findings.append(Finding("failed", sandbox.executable.name, "\n".join(lines)))
    return findings


def _check_run(sandbox: Sandbox, arguments: Sequence[str]) -> list[Finding]:
    status, _, reports = _run(sandbox, arguments, {}, quiet=False)
    misses = {}
    for report in reports:
        if report.status == "missed":
            misses[report.subject] = Finding("failed", report.subject, f"the app asked for it: {report.detail}")
    outcome = Finding("failed" if status else "ran", sandbox.executable.name, f"exit status {status}")
    return [*misses.values(), outcome]


def _run(
    sandbox: Sandbox, arguments: Sequence[str], variables: dict[str, str], *, quiet: bool
) -> tuple[int, str, list[Finding]]:
    """Run the app. Return its exit status, what it printed, and what its runtime reported."""
    report = sandbox.scratch / ".freeze-ops-report"
    report.write_bytes(b"")
    status, printed = sandbox.run(arguments, {**variables, REPORT_VARIABLE: str(report)}, quiet=quiet)
    reports = [Finding(*json.loads(line)) for line in report.read_bytes().splitlines()]
    return status, printed, reports


def _find_executable(bundle: Bundle, given: Path) -> Path:
    if bundle.kind == "pack":
        raise PackError(f"{given} is a pack, and verify runs a frozen app.\nGive the app's folder or executable.")
    if given.is_file():
        return given
    folder = given
    if (given / "Contents/MacOS").is_dir():
        folder = given / "Contents/MacOS"
    programs = []
    for path in sorted(folder.iterdir()):
        is_named_like_a_program = path.suffix in ("", ".exe", ".bin") or path.name == given.name
        if is_named_like_a_program and path.is_file() and os.access(path, os.X_OK):
            programs.append(path)
    named_after_folder = [path for path in programs if given.name in (path.name, path.stem)]
    candidates = named_after_folder or programs
    if len(candidates) != 1:
        raise SettingsError(f"{given} holds {len(candidates)} programs.\nGive the path of the one to verify.")
    return candidates[0]
