"""Declared runs: checking one before it starts, and telling whether its trace is still good."""

from __future__ import annotations

import os
from pathlib import Path

from ..cache import key_of
from ..config import TRACE_RECORD, Run, settings_folder
from ..errors import SettingsError
from ..installed import pinned_versions
from ..pack import digests, is_inside
from ..record import FROM_WORKING_FOLDER, Record, TracedRun, generated_file
from .journal import READ
from .launch import Observation
from .program import Program, split_command

# A larger file is data, which does not choose what the app does, and only its size counts.
_MOST_DIGESTED_BYTES = 1 << 20
# Of an input folder, only so many files count.
_MOST_INPUT_FILES = 1000


def resolve_run(run: Run, folder: Path, root: Path) -> tuple[Program, list[str]]:
    """Return a run's program and arguments, or raise SettingsError if it could not start in `folder`."""
    try:
        check_inputs(run, folder)
        return split_command(run.command, folder, root)
    except SettingsError as error:
        if not run.name:
            raise
        raise SettingsError(f"in [tool.freeze-ops.runs.{run.name}], {error}") from None


def check_inputs(run: Run, folder: Path) -> None:
    for name in run.inputs:
        if not os.path.exists(folder / name):
            raise SettingsError(f"the input {folder / name} does not exist.")


def describe_run(run: Run, program: Program, observation: Observation, root: Path) -> TracedRun:
    """Return what the record keeps of a run that has just been traced."""
    layout = observation.layout
    paths = {*layout.module_files, *filter(None, [program.script])}
    for file, _ in observation.entries[READ]:
        placed = layout.place_of(Path(file))
        if placed is not None and placed.place in observation.seen.used.read:
            paths.add(Path(file))
    for name in observation.seen.used.not_bundled:
        paths.add(root / name.removeprefix(FROM_WORKING_FOLDER))

    files: list[str] = []
    for path in sorted(paths):
        # An edit to an op's source needs only a compile.
        is_native_source = path.name.endswith(digests.SOURCE_AND_HEADER_SUFFIXES)
        if layout.is_in_project(path) and path.is_file() and not is_native_source:
            files += filter(is_inside, [path.relative_to(root).as_posix()])
    traced = TracedRun(run.name, "", tuple(files), " ".join(observation.seen.used.versions))
    return TracedRun(run.name, _fingerprint(run, program, traced, root), traced.files, traced.distributions)


def why_out_of_date(run: Run, record: Record, root: Path) -> str:
    """Return why a run must be traced, or "" if the record has it as it is now."""
    program, _ = resolve_run(run, settings_folder(root), root)
    for traced in record.runs:
        if traced.name != run.name:
            continue
        if record.uses_torch_compile and not generated_file(root / TRACE_RECORD).exists():
            return f"{generated_file(Path(TRACE_RECORD))} is missing"
        if traced.fingerprint == _fingerprint(run, program, traced, root):
            return ""
        return "its settings, code, inputs or packages have changed"
    return "it has not been traced"


def _fingerprint(run: Run, program: Program, traced: TracedRun, root: Path) -> str:
    """Return a digest of all that decides what a run uses. It is the same in any checkout."""
    own_files = [_state_of(root / name) for name in traced.files]
    inputs = [_state_of_input(settings_folder(root) / name) for name in run.inputs]
    versions = pinned_versions(traced.distributions.split())
    return key_of(run.command, sorted(run.env), program.module, program.function, own_files, inputs, versions)


def _state_of_input(top: Path) -> dict[str, str]:
    states = {"": _state_of(top)}
    for parent, folders, names in os.walk(top):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        for name in sorted(names):
            if len(states) > _MOST_INPUT_FILES:
                return states
            path = Path(parent, name)
            states[path.relative_to(top).as_posix()] = _state_of(path)
    return states


def _state_of(path: Path) -> str:
    if not os.path.isfile(path):
        return ""
    size = path.stat().st_size
    if size > _MOST_DIGESTED_BYTES:
        return str(size)
    return digests.text_digest(digests.read_source(path))
