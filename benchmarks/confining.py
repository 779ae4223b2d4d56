"""`build` of examples/tuneit where namespaces are refused, against the same with them.

usage: confining.py PYTHON_WITH_TUNEIT_INSTALLED
"""

from __future__ import annotations

import functools
import sys
from pathlib import Path

from measure import medians, report, run

EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "tuneit"
# This leaves a command no way to make a namespace.
REFUSING = ("bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "--cap-drop", "ALL")


def build(python: str, means: str) -> None:
    (EXAMPLE / "freeze-ops.trace.json").unlink(missing_ok=True)
    prefix = REFUSING if means == "ptrace" else ()
    printed = run([*prefix, python, "-m", "freeze_ops", "build", "--require-proof"], EXAMPLE).output
    assert f"Confined by {means}" in printed


if __name__ == "__main__":
    tasks = {means: functools.partial(build, sys.argv[1], means) for means in ("namespaces", "ptrace")}
    seconds = medians(tasks, 1)
    report("with namespaces", f"{seconds['namespaces']:.0f} s")
    report("by ptrace", f"{seconds['ptrace']:.0f} s, {seconds['ptrace'] / seconds['namespaces']:.2f}x", "<= 1.3x")
