"""Loading every op inside the real bundle, and then running the app."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import PackError, SettingsError
from ..runtime.processes import SELFCHECK_VARIABLE
from ..runtime.verify.report import REPORT_VARIABLE
from .bundle import Bundle, open_bundle
from .sandbox import QEMU_CPUS, Sandbox


@dataclass(frozen=True)
class Finding:
    status: str  # "loaded", "skipped", "ran" or "failed"
    subject: str
    detail: str


def verify(
    path: Path, arguments: Sequence[str] | None, cpu: str | None, announce: Callable[[str], None]
) -> list[Finding]:
    """With `arguments` None the app itself is not run."""
    bundle = open_bundle(path.absolute())
    if cpu is not None and cpu not in QEMU_CPUS:
        raise SettingsError(f"qemu cannot emulate {cpu}.\nChoose {' or '.join(QEMU_CPUS)}.")
    with tempfile.TemporaryDirectory(prefix="freeze-ops-verify-") as scratch:
        executable = _executable(bundle, path.absolute()).resolve()
        sandbox = Sandbox(executable, bundle.path.resolve(), Path(scratch).resolve(), cpu)
        announce(f"running {executable.name} {sandbox.description}")
        status, printed, reports = _run(sandbox, [], {SELFCHECK_VARIABLE: "1"})
        findings = [report for report in reports if report.status in ("loaded", "skipped", "failed")]
        if not any(report.status == "done" for report in reports):
            said = "\n".join([f"it ended with status {status} before its ops were checked", *printed.splitlines()[-8:]])
            findings.append(Finding("failed", executable.name, said))
        if arguments is not None:
            status, _, reports = _run(sandbox, arguments, {})
            misses = {report.subject: report.detail for report in reports if report.status == "missed"}
            findings += [Finding("failed", op, f"the app asked for it: {detail}") for op, detail in misses.items()]
            findings.append(Finding("failed" if status else "ran", executable.name, f"exit status {status}"))
    return findings


def _run(sandbox: Sandbox, arguments: Sequence[str], variables: dict[str, str]) -> tuple[int, str, list[Finding]]:
    report = sandbox.scratch / ".freeze-ops-report"
    report.write_bytes(b"")
    status, printed = sandbox.run(arguments, {**variables, REPORT_VARIABLE: str(report)}, quiet=bool(variables))
    return status, printed, [Finding(*json.loads(line)) for line in report.read_bytes().splitlines()]


def _executable(bundle: Bundle, given: Path) -> Path:
    if bundle.kind == "pack":
        raise PackError(f"{given} is a pack, and verify runs a frozen app.\nGive the app's folder or executable.")
    if given.is_file():
        return given
    folder = given / "Contents/MacOS" if (given / "Contents/MacOS").is_dir() else given
    files = (path for path in sorted(folder.iterdir()) if path.is_file() and os.access(path, os.X_OK))
    programs = [path for path in files if path.suffix in ("", ".exe", ".bin") or path.name == given.name]
    named = [path for path in programs if given.name in (path.name, path.stem)] or programs
    if len(named) != 1:
        raise SettingsError(f"{given} holds {len(named)} programs.\nGive the path of the one to verify.")
    return named[0]
