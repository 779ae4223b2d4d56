"""What the hooks in hooks/ call. Every private name of PyInstaller's that we use is in this file."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PyInstaller import log
from PyInstaller.config import CONF
from PyInstaller.utils.hooks import copy_metadata

from ...config import root_candidates
from ...errors import FreezeOpsError
from ...files import file_digest, write_atomically
from ...pack import MANIFEST
from ...reporter import Reporter
from .. import finish
from ..plan import Plan, plan_freeze
from . import staleness

_START = "freeze_ops_start"
_reporter = Reporter(log.getLogger(__name__))


def hook(hook_api: Any) -> None:
    analysis = hook_api.analysis
    # Several modules' hooks lead here, and the first does it all.
    if analysis is None or vars(analysis).setdefault("freeze_ops_hook", hook_api) is not hook_api:
        return
    started = time.perf_counter()
    work = Path(CONF["workpath"], f"freeze-ops-{analysis.invcnum}")
    scripts = [Path(script).absolute() for script in analysis.inputs]
    with _as_build_error():
        overrides = analysis.hooksconfig.get("freeze_ops", analysis.hooksconfig.get("freeze-ops"))
        plan = plan_freeze(scripts, _collected_modules(hook_api), work, _reporter, overrides)
    needs = plan.needs
    hook_api.add_imports(*sorted(needs.modules))
    for name in needs.sources:
        hook_api.set_module_collection_mode(name, "pyz+py")
    for name in sorted(needs.distributions):
        hook_api.add_datas(copy_metadata(name))
    # As triples, because pairs are taken for glob patterns.
    hook_api.add_datas([(place, str(path), "DATA") for place, path in needs.files.items()])
    shared = {**needs.libraries, **needs.system_libraries}
    hook_api.add_binaries([(place, str(path), "BINARY") for place, path in shared.items()])
    spent = time.perf_counter() - started

    # Analysis saves its result as soon as it has one, so this is where its lists are final.
    save = analysis._save_guts

    def finish_and_save() -> None:
        resumed = time.perf_counter()
        with _as_build_error():
            _finish(analysis, plan, work)
            _watch(analysis, plan)
        if plan.built:
            _reporter.note(f"done in {spent + time.perf_counter() - resumed:.2f} s")
        save()

    analysis._save_guts = finish_and_save


@contextlib.contextmanager
def _as_build_error() -> Iterator[None]:
    try:
        yield
    except (FreezeOpsError, OSError) as error:
        raise SystemExit(f"ERROR: freeze-ops: {error}") from None


def _collected_modules(hook_api: Any) -> dict[str, Path]:
    nodes = (node for node in hook_api.module_graph.iter_graph() if type(node).__name__ in ("SourceModule", "Package"))
    paths = {node.identifier: Path(node.filename) for node in nodes if str(node.filename).endswith(".py")}
    return {name: path for name, path in paths.items() if path.is_file()}


def _finish(analysis: Any, plan: Plan, work: Path) -> None:
    if plan.built:
        # Added only now, or PyInstaller would look up their libraries by itself, and find the system's
        # libgomp and libcudart, which would then displace torch's.
        for place, path in plan.pack_files.items():
            is_data = path.name == MANIFEST
            entry = (os.path.normpath(place), str(path), "DATA" if is_data else "BINARY")
            (analysis.datas if is_data else analysis.binaries).append(entry)
        # Another package's binary, or a ctypes call that PyInstaller saw, can bring those in too.
        links = finish.displacing([place for place, _, _ in analysis.binaries]) if os.name == "posix" else {}
        analysis.binaries = [e for e in analysis.binaries if e[0] not in links and not finish.is_driver(e[0])]
        analysis.datas += [(place, torchs, "SYMLINK") for place, torchs in links.items()]
        start = work / f"{_START}.py"
        write_atomically(start, plan.start_code("sys._MEIPASS").encode())
        analysis.scripts.insert(0, (_START, str(start), "PYSOURCE"))
    if plan.settings.prune:

        def kept(entry: tuple[str, str, str]) -> bool:
            return not finish.is_unused(entry[0]) and not (entry[2] == "SYMLINK" and finish.is_unused(entry[1]))

        analysis.datas = list(filter(kept, analysis.datas))
        analysis.binaries = [
            (place, str(finish.stripped_copy(place, Path(path), work / "stripped")), kind)
            for place, path, kind in filter(kept, analysis.binaries)
        ]
    finish.check_bundle(plan, {place: Path(path) for place, path, _ in analysis.binaries})


def _watch(analysis: Any, plan: Plan) -> None:
    paths = [
        *root_candidates(plan.script),
        *plan.configs,
        *plan.pack_files.values(),
        *plan.needs.files.values(),
    ]
    files = {str(path): file_digest(path) for path in paths}
    if plan.built:
        files |= plan.built.inputs
        if plan.built.left_out:  # whatever it lacked may have been installed since
            files[os.devnull] = "never"
    folders = [entry if isinstance(entry, str) else entry[0] for entry in analysis.hookspath]
    if not staleness.watch(folders, analysis.tocfilename, files, tools=plan.built is not None) and plan.built:
        # Without the entry point, the only safe course is to make the next build analyse again.
        analysis.custom_runtime_hooks = [*analysis.custom_runtime_hooks, _START]
