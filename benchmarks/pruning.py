"""The levels of `prune` against the default, on one app: its size, the time to freeze it, and its speed.

usage: pruning.py tuneit|transformer PYTHON_OF_A_CLEAN_INSTALL

This Python is the crowded environment. With a CUDA build of torch and a GPU, `transformer` trains on that.
"""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import Cost, medians, megabytes, report, run

CHECKOUT = Path(__file__).resolve().parent.parent
LEVELS = ("true", "dependencies", "runs")
ARGUMENTS = {
    "tuneit": ["train", "--data", "data/rows.txt", "--out", "out"],
    "transformer": ["transformer", "8", "float32"],
}


class App:
    """A copy of an app, traced in one environment."""

    def __init__(self, name: str, folder: Path, python: str) -> None:
        self.folder = folder
        self._arguments = ARGUMENTS[name]
        self._python = python
        if name == "tuneit":
            shutil.copytree(CHECKOUT / "examples/tuneit/src", folder)
            shutil.copytree(CHECKOUT / "examples/tuneit/data", folder / "data")
            (folder / "app.py").write_text("from tuneit.cli import main\n\nmain()\n")
        else:
            folder.mkdir()
            shutil.copy(CHECKOUT / "tests/fixtures/gpu/models_app.py", folder / "app.py")
        settings = f"[tool.freeze-ops.runs.train]\ncommand = {['app.py', *self._arguments]}\n"
        (folder / "pyproject.toml").write_text(settings)
        self.trace()

    def trace(self) -> None:
        """This compiles the ops too, so that no freeze has to."""
        run([self._python, "-m", "freeze_ops", "trace"], self.folder)

    def freeze(self, level: str) -> Cost:
        folders = [f"--specpath=build/{level}", f"--workpath=build/{level}", f"--distpath=dist/{level}"]
        return run([self._python, "-m", "PyInstaller", "-y", *folders, "app.py"], self.folder, FREEZE_OPS_PRUNE=level)

    def size(self, level: str) -> float:
        return megabytes(self.folder / "dist" / level)

    def start(self, level: str, steps: int) -> None:
        run([f"dist/{level}/app/app", *self._arguments], self.folder, STEPS=str(steps))


def compressed_gibibytes(folder: Path) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["tar", "-czf", f"{scratch}/bundle.tar.gz", "-C", folder, "."], check=True)
        return os.path.getsize(f"{scratch}/bundle.tar.gz") / (1 << 30)


def first_freezes(apps: list[App]) -> dict[tuple[App, str], float]:
    """Return the CPU time of each app's freeze at each level. They run side by side where there are cores to spare."""
    with ThreadPoolExecutor(max(1, (os.cpu_count() or 1) // 2)) as pool:
        freezes = {(app, level): pool.submit(app.freeze, level) for app in apps for level in LEVELS}
    return {key: freeze.result().cpu for key, freeze in freezes.items()}


def report_freezes(app: App, seconds: dict[str, float]) -> None:
    for level in LEVELS:
        size, time = app.size(level) / app.size("true"), seconds[level] / seconds["true"]
        report(f"prune = {level}: size", f"{app.size(level):,.0f} MB, {size:.2f}x")
        report("  the first freeze", f"{seconds[level]:.0f} CPU-s, {time:.2f}x", "<= 0.33x" if level == "runs" else "")
    with open(app.folder / "app.py", "a") as script:
        script.write("import colorsys\n")
    app.trace()
    again = app.freeze("runs").cpu
    report("  a rebuild after an import is added", f"{again:.0f} CPU-s, {again / seconds['true']:.2f}x", "<= 0.15x")


def report_sizes(crowded: App, clean: App) -> None:
    for level in ("dependencies", "runs"):
        report(f"prune = {level}, crowded against clean", f"{crowded.size(level) / clean.size(level):.3f}x", "<= 1.02x")
    report("crowded at runs, against clean by default", f"{crowded.size('runs') / clean.size('true'):.2f}x")
    report("crowded at runs, with gzip", f"{compressed_gibibytes(crowded.folder / 'dist/runs'):.2f} GiB", "< 2 GiB")


def report_speed(app: App, name: str) -> None:
    for steps in (1, 300) if name == "transformer" else (0,):
        seconds = medians({level: functools.partial(app.start, level, steps) for level in ("true", "runs")}, 5)
        what = f"a run of {steps} steps" if steps else "the run"
        report(f"{what}, frozen at runs", f"{seconds['runs']:.2f} s, {seconds['runs'] / seconds['true']:.2f}x", "<= 1x")


def main(scratch: Path, name: str, clean_python: str) -> None:
    crowded, clean = App(name, scratch / "crowded", sys.executable), App(name, scratch / "clean", clean_python)
    seconds = first_freezes([crowded, clean])
    for app in (crowded, clean):
        print(f"In the {app.folder.name} environment")
        report_freezes(app, {level: seconds[app, level] for level in LEVELS})
    report_sizes(crowded, clean)
    report_speed(clean, name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), *sys.argv[1:])
