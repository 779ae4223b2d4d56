"""Run an app once, and record the ops that it loads."""

from __future__ import annotations

import argparse

from ..errors import FreezeOpsError, SettingsError
from .output import Terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--fresh] (SCRIPT | -m MODULE) [ARGS]"
    parser.add_argument("--fresh", action="store_true", help="replace the record instead of adding to it")


def run(options: argparse.Namespace) -> int:
    from ..tracing.run import trace

    if not options.app_arguments or options.app_arguments == ["-m"]:
        raise SettingsError("trace needs a script, or -m and a module.")
    terminal = Terminal()
    traced = trace(options.app_arguments, terminal, fresh=options.fresh)
    seen = traced.seen
    names = [*seen.ops, *(load.name + (" (failed)" if load.failure else "") for load in seen.loads)]
    names += ["Triton"] * seen.uses_triton + ["torch.compile"] * seen.uses_torch_compile
    # On standard error, because standard output is the app's.
    terminal.note(f"recorded in {traced.path}: {', '.join(names)}" if names else "this run loaded no ops")
    if traced.status:
        traced.problems.append(f"the app ended with status {traced.status}. What it loaded until then is kept.")
    if traced.problems:
        raise FreezeOpsError("\n".join(traced.problems))
    return 0
