"""What the hooks in hooks/ call.

The work is in three parts. `start` runs as an analysis begins. `hook` runs once the app's imports have been followed,
and names more modules to follow. The writer runs when the analysis is complete, and edits its lists of files.
"""

from __future__ import annotations

import contextlib
import time
from pathlib import Path
from typing import Any

from ...bundling import OwnCode, modules_to_follow, unused_runner
from ...config import PYPROJECT, RUNS, TRACE_RECORD, root_candidates, traced_evidence
from ...runtime import callers
from ...tracing import check_record_is_current
from . import analysis_key, compile_ahead, no_search, rebuild, staleness
from .analysis_inputs import hook_folders, is_ours_whatever_it_imports, modules_found, scripts_of, settings_of
from .messages import REPORTER, errors_end_the_build
from .private_names import check_private_names
from .writer import plan_for, write_analysis


def start(hook_api: Any) -> None:
    """Prepare for an app that is now known to have `hook` run. It is called as a module is about to be analysed."""
    analysis = _running_analysis()
    if analysis is not None:
        _start(analysis, hook_api.module_graph)


def start_if_traced(hook_api: Any) -> None:
    """Do the same for an app that has a trace record or prunes packages, whatever it imports."""
    analysis = _running_analysis()
    if analysis is None:
        return
    analysis_key.watch_own_hooks(analysis)  # some run before it is known whether the app has ops
    if is_ours_whatever_it_imports(analysis):
        _start(analysis, hook_api.module_graph)


def hook(hook_api: Any) -> None:
    """Plan the app's bundle, and have PyInstaller carry the plan out."""
    analysis = hook_api.analysis
    # Several modules' hooks lead here, and the first does it all.
    if analysis is None or vars(analysis).setdefault("freeze_ops_hook", hook_api) is not hook_api:
        return
    check_private_names()
    compile_ahead.wait(analysis)
    with errors_end_the_build():
        if no_search.is_on(analysis):
            _hook_without_search(analysis, hook_api)
        else:
            _hook_with_search(analysis, hook_api)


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


def _start(analysis: Any, graph: Any) -> None:
    if "freeze_ops_started" in vars(analysis):
        return
    analysis.freeze_ops_started = True
    check_private_names()
    analysis_key.watch_own_hooks(analysis)
    with errors_end_the_build():
        settings = settings_of(analysis)
        if settings.is_off:
            return
        if settings.prune == RUNS:
            check_record_is_current(settings)
        evidence = traced_evidence(settings)
        roots = OwnCode(settings, scripts_of(analysis), evidence.used).roots
    # An import that the analysis has once missed stays missing, so it must know these folders from the start.
    graph.path.extend(map(str, sorted(roots)))
    if settings.prunes_packages:
        no_search.switch_on(analysis, graph)
        return
    # `site` leads to these, which are the author's machine's and no part of the app.
    start_up = {"sitecustomize", "usercustomize"} - set(evidence.used.modules)
    for package in (*start_up, *unused_runner(settings, scripts_of(analysis), evidence.used)):
        graph.lazynodes[package] = None  # as --exclude-module does, so its imports stay out too
    compile_ahead.start(analysis, graph, settings, evidence)


def _hook_without_search(analysis: Any, hook_api: Any) -> None:
    """Nothing is saved, since the next analysis takes no longer than checking this one would."""
    hook_api.add_imports(*no_search.modules_with_hooks(analysis))

    def finish() -> None:
        no_search.switch_off()
        Path(analysis.tocfilename).unlink(missing_ok=True)
        with errors_end_the_build():
            write_analysis(analysis, plan_for(analysis, modules_found(analysis)))

    analysis._save_guts = finish


def _hook_with_search(analysis: Any, hook_api: Any) -> None:
    started = time.perf_counter()
    modules = _modules_in(hook_api.module_graph)
    plan = plan_for(analysis, modules)
    followed = sorted(modules_to_follow(plan).modules)
    hook_api.module_graph.path.extend(map(str, sorted(plan.code.roots)))
    hook_api.add_imports(*followed)
    seconds_in_hook = time.perf_counter() - started

    # Analysis saves its result as soon as it has one, so that is where its lists are final.
    save = analysis._save_guts

    def finish_and_save() -> None:
        resumed = time.perf_counter()
        with errors_end_the_build():
            if plan.pack is None:
                write_analysis(analysis, plan)
                _watch(analysis, root_candidates(plan.request.scripts[-1]))
                save()
                return
            rebuild.save(analysis, plan, followed)  # unfinished, since every rebuild finishes it afresh
            write_analysis(analysis, plan)
        REPORTER.note(f"done in {seconds_in_hook + time.perf_counter() - resumed:.2f} s")

    analysis._save_guts = finish_and_save


def _running_analysis() -> Any:
    """A hook that runs before an import is not told which it belongs to."""
    for _, frame in callers.calling_frames():
        candidate = frame.f_locals.get("self")
        if frame.f_code.co_name == "assemble" and hasattr(candidate, "hooksconfig"):
            return candidate
    return None


def _watch(analysis: Any, paths: list[Path]) -> None:
    with contextlib.suppress(OSError):
        staleness.watch(hook_folders(analysis), analysis.tocfilename, paths)


def _modules_in(graph: Any) -> dict[str, Path]:
    modules = {}
    for node in graph.iter_graph():
        is_module = type(node).__name__ in ("SourceModule", "Package", "Extension")
        if is_module and Path(str(node.filename)).is_file():
            modules[node.identifier] = Path(node.filename)
    return modules
