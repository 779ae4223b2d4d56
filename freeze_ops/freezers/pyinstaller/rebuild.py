"""Rebuilding an app with no new analysis, when that is sure to give what a new analysis would.

PyInstaller runs no hook unless it analyses. But it reads its last analysis by evaluating the file that holds it. So
for an app with ops we write that file as a call to `resume`, which takes over the decision. If that ever fails to
evaluate, PyInstaller analyses again.

Each rebuild makes the app's Plan afresh, from the modules that the last analysis found. That builds the ops, and shows
whether the settings, the record or what we scan for now ask for anything else.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from PyInstaller import __version__ as pyinstaller_version
from PyInstaller.building.build_main import Analysis

from ...bundling import Plan, modules_to_follow
from ...cache import key_of
from ...files import file_digest, write_atomically
from ...pack import digests
from ...reporter import Reporter
from . import analysis_key, staleness
from .analysis_inputs import Item, is_authors
from .code_shape import shape_of
from .messages import REPORTER, errors_end_the_build
from .writer import forget_targets, plan_for, write_analysis

_TOC = "# Written by freeze-ops.\n__import__({module!r}, fromlist=['resume']).resume({state!a},\n{data!a})\n"
_FILE_LISTS = ("scripts", "pure", "binaries", "datas")
# What PyInstaller makes from the code that an analysis found.
_FROM_CODE = ("PYZ", "PKG", "EXE")

State = dict[str, Any]


def save(analysis: Any, plan: Plan, followed: list[str]) -> None:
    """Save a new analysis, which has followed these modules for us, with all that tells whether it still holds."""
    own_code = _own_code(analysis, plan)
    own_files = _own_files(analysis, own_code)
    watched = analysis_key.paths_to_watch(analysis, own_files)
    state: State = {
        "release": [staleness.own_code_digest(), pyinstaller_version],
        "modules": {name: str(path) for name, path in plan.request.modules.items()},
        "shapes": {path: shape_of(Path(path)) for path in own_code},
        "watched": watched,
        "surroundings": analysis_key.states_of(analysis, watched),
        "plan": _plan_digest(plan, followed),
        "own_files": _digests_of(own_files),
    }
    work = os.path.dirname(analysis.tocfilename)
    read = [path for path in (*own_files, *watched["files"], *watched["hooked"]) if not path.startswith(work)]
    state["is_in_doubt"] = analysis_key.changed_since_start(read)
    forget_targets(analysis, _FROM_CODE)
    _write(analysis, state)


def resume(state: State, data: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return an analysis's saved data, and decide in PyInstaller's place whether to use it."""
    pyinstallers_check = Analysis._check_guts

    def needs_analysis(analysis: Any, data: dict[str, Any], last_build: float) -> bool:
        Analysis._check_guts = pyinstallers_check
        untouched = dict(vars(analysis))
        with errors_end_the_build():
            reason = _try_rebuild(analysis, state, data, lambda data: pyinstallers_check(analysis, data, last_build))
        if reason:
            vars(analysis).update(untouched)  # the try may have loaded the last one's lists
            REPORTER.note(f"analysing the app again, because {reason}")
            os.unlink(analysis.tocfilename)  # an analysis that is killed leaves its files half written
        return bool(reason)

    Analysis._check_guts = needs_analysis
    return data


def _try_rebuild(analysis: Any, state: State, data: dict[str, Any], is_outdated: Callable[[Any], bool]) -> str:
    """Make the analysis up to date and return "", or else return why it must be made again."""
    if state["release"] != [staleness.own_code_digest(), pyinstaller_version]:
        return "freeze-ops or PyInstaller has changed"
    if state["is_in_doubt"]:
        return "a file changed while the last analysis ran"
    now = _digests_of(state["own_files"])
    edited = [path for path in now if now[path] != state["own_files"][path]]
    for path in edited:
        if not _is_harmless_edit(path, state, data):
            return f"{path} has changed"
    for what, digest in analysis_key.states_of(analysis, state["watched"]).items():
        if digest != state["surroundings"][what]:
            return f"{what} has changed"
    if _outdated_apart_from(analysis, data, now, is_outdated):
        return "PyInstaller's own inputs have changed"

    messages = _HeldMessages()
    plan = plan_for(analysis, {name: Path(path) for name, path in state["modules"].items()}, messages)
    if plan.pack is None or _plan_digest(plan, sorted(modules_to_follow(plan).modules)) != state["plan"]:
        return "the bundle needs other modules"
    messages.release()

    # Before the state says that these are dealt with.
    if set(edited) & set(state["shapes"]):
        forget_targets(analysis, _FROM_CODE)
    _write(analysis, {**state, "own_files": now})
    write_analysis(analysis, plan)
    REPORTER.note("the last analysis still holds")
    return ""


def _is_harmless_edit(path: str, state: State, data: dict[str, Any]) -> bool:
    if path not in state["shapes"]:
        return os.path.isfile(path) and path.endswith((".py", *digests.SOURCE_AND_HEADER_SUFFIXES))
    # A module that ships as a .pyc file was compiled by the analysis.
    is_compiled_already = any(source == path for _, source, _ in data.get("_modules_outside_pyz", ()))
    has_pyc = data["noarchive"] or any(place.endswith(f"{Path(path).stem}.pyc") for place, _, _ in data["datas"])
    shape = shape_of(Path(path))
    return bool(shape) and shape == state["shapes"][path] and not (is_compiled_already and has_pyc)


def _outdated_apart_from(
    analysis: Any, data: dict[str, Any], own_files: Mapping[str, str], is_outdated: Callable[[Any], bool]
) -> bool:
    """Ask PyInstaller, without showing it the files that we judge by content. If not outdated, load the lists."""
    shown = dict(data)
    for name in (*_FILE_LISTS, "_modules_outside_pyz"):
        if name in data:
            shown[name] = [entry for entry in data[name] if entry[1] not in own_files]
            if not all(map(_exists, shown[name])):
                return True
    scripts = analysis.inputs
    if scripts != data["inputs"]:
        return True
    # The token is for other apps in this folder.
    if _without_token(data["hookspath"]) == _without_token(analysis.hookspath):
        shown["hookspath"] = analysis.hookspath
    shown["inputs"] = analysis.inputs = []
    try:
        if is_outdated(shown):
            return True
    finally:
        analysis.inputs = scripts
    for name in (*_FILE_LISTS, "_modules_outside_pyz"):
        if name in data:
            setattr(analysis, name, data[name])
    return False


def _exists(entry: Item) -> bool:
    _, source, kind = entry
    return kind == "SYMLINK" or source in (None, "-") or os.path.exists(source)


def _without_token(hookspath: list[Any]) -> list[Any]:
    return [entry for entry in hookspath if not staleness.is_token(entry if isinstance(entry, str) else entry[0])]


class _HeldMessages(Reporter):
    """Shows compiles as they happen, and the rest only if no analysis follows, which would say it all again."""

    def __init__(self) -> None:
        self._held: list[tuple[Callable[[str], None], str]] = []
        self._is_released = False

    def note(self, message: str) -> None:
        if self._is_released or message.startswith("compiling "):
            REPORTER.note(message)
        else:
            self._held.append((REPORTER.note, message))

    def warn(self, message: str) -> None:
        if self._is_released:
            REPORTER.warn(message)
        else:
            self._held.append((REPORTER.warn, message))

    def progress(self, done: int, total: int, label: str) -> None:
        REPORTER.progress(done, total, label)

    def release(self) -> None:
        for say, message in self._held:
            say(message)
        self._is_released = True


# The state.


def _write(analysis: Any, state: State) -> None:
    data = tuple(getattr(analysis, name) for name, _ in analysis._GUTS)
    write_atomically(Path(analysis.tocfilename), _TOC.format(module=__name__, state=state, data=data).encode())


def _own_code(analysis: Any, plan: Plan) -> list[str]:
    """Return the app's scripts, run-time hooks and modules."""
    paths = {*map(str, plan.code.modules.values()), *analysis.inputs}
    for name, source, _ in analysis.scripts + analysis.pure:
        if name.partition(".")[0] not in (*sys.stdlib_module_names, "freeze_ops") and is_authors(source):
            paths.add(source)
    return sorted(path for path in paths if path.endswith((".py", ".pyw")) or path in analysis.inputs)


def _own_files(analysis: Any, own_code: list[str]) -> list[str]:
    """Return those, and the app's data files, unless they are too large to digest on every build."""
    paths = set(own_code)
    for entry in analysis.datas:
        _, source, kind = entry
        if kind == "DATA" and is_authors(source) and os.path.getsize(source) < 16 << 20:
            paths.add(source)
    return sorted(paths)


def _digests_of(paths: Iterable[str]) -> dict[str, str]:
    return {path: file_digest(path) for path in paths}


def _plan_digest(plan: Plan, followed: list[str]) -> str:
    """Return a digest of all that a plan asks of an analysis."""
    return key_of(followed, sorted(plan.code.roots), list(plan.request.excluded), plan.is_searched)
