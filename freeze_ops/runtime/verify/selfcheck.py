"""Loading every op that this machine can run, in place of the app's script."""

from __future__ import annotations

import os

from ...errors import FreezeOpsError
from ...pack import Op
from .. import current, gpu, imports
from ..load import check_files
from ..session import Session
from . import report


def check_every_op(script: str) -> None:
    """Report each op as loaded, skipped or failed, and then that the check of the app with this script is done."""
    session = current()
    if session.manifest.archive or any(variant.needs_torch for variant in session.manifest.variants):
        imports.by_name("torch")  # once, and not in each child
    for op in session.manifest.ops:
        if hasattr(os, "fork"):
            _check_in_child(session, op)
        else:
            _check_and_report(session, op)
    try:
        session.check_archive()
    except FreezeOpsError as error:
        report.send("failed", "caches", str(error))
    report.send("done", script, "")


def _check_in_child(session: Session, op: Op) -> None:
    """Give an op a process of its own: it may crash, or claim an operator name that another op claims too."""
    child = os.fork()
    if child == 0:
        _check_and_report(session, op)
        os._exit(0)
    _, wait_status = os.waitpid(child, 0)
    status = os.waitstatus_to_exitcode(wait_status)
    if status != 0:
        report.send("failed", op.full_name, f"loading it ended the process with status {status}")


def _check_and_report(session: Session, op: Op) -> None:
    try:
        status, detail = _check(session, op)
    except FreezeOpsError as error:
        status, detail = "failed", str(error)
    except Exception as error:
        status, detail = "failed", f"{type(error).__name__}: {error}"
    report.send(status, op.full_name, detail)


def _check(session: Session, op: Op) -> tuple[str, str]:
    if op.failure:
        return "skipped", "it failed to build while tracing, and fails the same way here"
    if not op.variants:
        return "skipped", "it has no variants"
    for variant in op.variants:  # also those that only other machines will load
        check_files(session.folder, op, variant)
    choice = session.choose(op)
    if choice.variant is None:
        if all(rejection.is_hardware for rejection in choice.rejections):
            return "skipped", choice.rejections[0].reason
        return "failed", str(choice.as_error(op))
    if choice.variant.needs_driver and gpu.visible_gpu() is None:
        return "skipped", "it needs an NVIDIA GPU"
    session.load(op)
    return "loaded", choice.variant.label
