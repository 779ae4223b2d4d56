"""What the benchmarks share."""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

FREEZE_OPS = (sys.executable, "-m", "freeze_ops")
TINY = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "tiny"


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak_megabytes: float
    output: str


def run(command: Sequence[str | Path], folder: Path, **variables: str | Path) -> Cost:
    """What a command cost, with all the processes that it started."""
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), environment["PATH"]])
    environment["CCACHE_DISABLE"] = "1"  # torch's JIT uses ccache by itself, and would not be cold
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert process.stdout is not None
    output = process.stdout.read().decode(errors="replace")
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if status:
        raise SystemExit(f"{command} failed:\n{output[-4000:]}")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3, output)


def medians(tasks: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each task's median seconds. They take turns, in a rotating order, so that drift hits all alike."""
    names = list(tasks)
    times: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(rounds + 2):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            started = time.perf_counter()
            tasks[name]()
            times[name].append(time.perf_counter() - started)
    return {name: statistics.median(found[2:]) for name, found in times.items()}


def tiny_project(folder: Path, ops: int) -> Path:
    """A project with this many ops, op0 and on, that do not include torch's headers."""
    shutil.copytree(TINY, folder)
    tables = (f'[tool.freeze-ops.extensions.op{number}]\nsources = ["tiny.cpp"]\n' for number in range(ops))
    (folder / "pyproject.toml").write_text("".join(tables))
    return folder


def megabytes(bundle: Path) -> float:
    total = 0
    for path in bundle.rglob("*"):
        if path.is_file() and not path.is_symlink():
            total += path.stat().st_size
    return total / 1e6


def report(what: str, figure: str, target: str = "") -> None:
    print(f"{what:58} {figure:>22}   {target}".rstrip(), flush=True)
