"""What the hooks in hooks/ call.

The work is in two parts. The hook itself runs during the analysis, and names what PyInstaller should collect.
`finish_analysis` runs when the analysis is complete, and edits its lists of files.
"""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path
from typing import Any

from ...config import PYPROJECT, TRACE_RECORD, root_candidates
from . import early, rebuild, search, staleness
from .analysis import collect, errors_end_the_build, finish_analysis, plan_for
from .analysis_inputs import hook_folders, is_ours_whatever_it_imports, scripts_of
from .messages import REPORTER
from .private_names import check_private_names


def hook(hook_api: Any) -> None:
    """Plan the app's bundle, and have PyInstaller carry the plan out."""
    analysis = hook_api.analysis
    # Several modules' hooks lead here, and the first does it all.
    if analysis is None or vars(analysis).setdefault("freeze_ops_hook", hook_api) is not hook_api:
        return
    check_private_names()
    early.wait(analysis)
    started = time.perf_counter()
    with errors_end_the_build():
        search.limit(analysis)
    search.stop_reading()
    modules = _collected_modules(hook_api)
    plan = plan_for(analysis, modules)
    collect(hook_api, plan)
    seconds_in_hook = time.perf_counter() - started

    # Analysis saves its result as soon as it has one, so that is where its lists are final.
    save = analysis._save_guts

    def finish_and_save() -> None:
        search.end()
        resumed = time.perf_counter()
        with errors_end_the_build():
            if plan.pack is None:
                finish_analysis(analysis, plan)
                _watch(analysis, root_candidates(plan.script))
                save()
                return
            rebuild.save(analysis, plan, modules)  # unfinished, since every rebuild finishes it afresh
            finish_analysis(analysis, plan)
        REPORTER.note(f"done in {seconds_in_hook + time.perf_counter() - resumed:.2f} s")

    analysis._save_guts = finish_and_save


def hook_if_traced(hook_api: Any) -> None:
    """Do the same for an app that has a trace record or prunes packages, whatever it imports."""
    analysis = hook_api.analysis
    if analysis is None or "freeze_ops_hook" in vars(analysis):
        return
    if is_ours_whatever_it_imports(analysis):
        hook(hook_api)
        return
    candidates = root_candidates(scripts_of(analysis)[-1])
    _watch(analysis, [path for path in candidates if path.name in (TRACE_RECORD, PYPROJECT)])


def _watch(analysis: Any, paths: list[Path]) -> None:
    with contextlib.suppress(OSError):
        staleness.watch(hook_folders(analysis), analysis.tocfilename, paths)


def _collected_modules(hook_api: Any) -> dict[str, Path]:
    modules = {}
    for node in hook_api.module_graph.iter_graph():
        is_source = type(node).__name__ in ("SourceModule", "Package") and str(node.filename).endswith(".py")
        if is_source and os.path.isfile(node.filename):
            modules[node.identifier] = Path(node.filename)
    return modules
