"""What the runtime adds to the start of a frozen app, and what an ops wheel adds to the start of Python."""

from __future__ import annotations

import functools
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import FREEZE_OPS, medians, report, run, tiny_project

# Every torch app has these modules of the standard library, and PyInstaller's start-up hooks for them.
APP = """
import sys
if sys.argv[1:]:
    import ast, ctypes, dataclasses, hashlib, importlib.util, inspect, json, logging, mmap, multiprocessing
    import pkgutil, subprocess, tempfile, time, typing
    started = time.perf_counter()
    import freeze_ops
    freeze_ops.load("op0")
    print(time.perf_counter() - started)
"""


def added(commands: dict[str, list[str | Path]]) -> str:
    took = medians(
        {name: functools.partial(subprocess.run, command, check=True) for name, command in commands.items()},
        200,
    )
    return f"{(took['with'] - took['without']) * 1e3:+.1f} ms on {took['without'] * 1e3:.0f} ms"


def main(folder: Path) -> None:
    project = tiny_project(folder / "project", 3)
    (project / "app.py").write_text(APP)
    freeze = [sys.executable, "-m", "PyInstaller", "app.py", "--name"]
    run([*freeze, "with"], project)
    run([*freeze, "without", "--exclude-module", "freeze_ops"], project)
    report(
        "a frozen app",
        added({name: [project / "dist" / name / name] for name in ("with", "without")}),
        "< 10 ms",
    )
    first = statistics.median(float(run([project / "dist/with/with", "load"], project).output) for _ in range(50))
    report("later, opening the pack and loading the first op", f"{first * 1e3:.1f} ms")

    run([*FREEZE_OPS, "wheel", "--out", "wheels"], project)
    for name in ("with", "without"):
        run([sys.executable, "-m", "venv", "--without-pip", name], folder)
    run(
        [
            sys.executable,
            "-m",
            "pip",
            "--python",
            folder / "with/bin/python",
            "install",
            *project.glob("wheels/*"),
        ],
        folder,
    )
    report(
        "Python, with an ops wheel",
        added({name: [folder / name / "bin/python", "-c", ""] for name in ("with", "without")}),
        "< 5 ms",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
