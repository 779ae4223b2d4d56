"""The part of `freeze-ops verify` that runs inside the bundle: load every op that this machine can run."""

from __future__ import annotations

import os

from ..errors import FreezeOpsError
from ..pack.model import Op
from . import current, gpu, report
from .imports import by_name
from .load import check_files
from .session import Session


def check_every_op() -> None:
    session = current()
    if any(variant.needs_torch for op in session.manifest.ops for variant in op.variants):
        by_name("torch")
    for op in session.manifest.ops:
        # One process an op: it may crash, or claim an operator name that another op claims too.
        child = os.fork() if hasattr(os, "fork") else None
        if not child:
            status, detail = _check(session, op)
            report.send(status, op.full_name, detail)
            if child == 0:
                os._exit(0)
        elif code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            report.send("failed", op.full_name, f"loading it ended the process with status {code}")
    report.send("done", "", "")


def _check(session: Session, op: Op) -> tuple[str, str]:
    if op.failure:
        return "skipped", "it failed to build while tracing, and fails the same way here"
    try:
        for variant in op.variants:  # also those that only other machines will load
            check_files(session.folder, op, variant)
        choice = session.choose(op)
        if choice.variant is None and all(rejection.is_hardware for rejection in choice.rejections):
            return "skipped", choice.rejections[0].reason if choice.rejections else "it has no variants"
        if choice.variant and choice.variant.needs_driver and gpu.visible_gpu() is None:
            return "skipped", "it needs an NVIDIA GPU"
        session.load(op)
    except FreezeOpsError as error:
        return "failed", str(error)
    except Exception as error:
        return "failed", f"{type(error).__name__}: {error}"
    assert choice.variant is not None
    return "loaded", choice.variant.label
