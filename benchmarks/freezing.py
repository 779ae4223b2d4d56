"""A small torch app under `build`: the time to freeze it, its size, and the time to its first step.

usage: freezing.py [time] [size] [start] [cuda]

`size` compares with an earlier release, which it takes from the git history.
"""

from __future__ import annotations

import functools
import io
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from measure import FREEZE_OPS, medians, megabytes, report, run

CHECKOUT = Path(__file__).resolve().parent.parent
# The last release whose bundles had their code in archives.
RELEASE = "1ef91e10081e70df23eb549a5d4e11e241d6cb33"
APP = """\
import os, sys, torch
device = sys.argv[1]
model = torch.nn.Linear(4, 4).to(device)
optimizer = torch.optim.AdamW(model.parameters())
loss = model(torch.ones(2, 4, device=device)).sum()
loss.backward()
optimizer.step()
print("loss", loss.item(), flush=True)
if sys.argv[2:]:
    os._exit(0)
"""
# The project declares no run, so this does none.
BUILD = (*FREEZE_OPS, "build", "app.py")


def traced_project(folder: Path, device: str, **variables: str | Path) -> Path:
    folder.mkdir()
    (folder / "app.py").write_text(APP)
    run([*FREEZE_OPS, "trace", "app.py", device], folder, **variables)
    return folder


def report_times(scratch: Path, device: str) -> None:
    (scratch / "app.py").write_text(APP)
    (scratch / "pyproject.toml").write_text("[tool.freeze-ops]\nops = []\n")
    plain = run([sys.executable, "-m", "PyInstaller", "app.py"], scratch).cpu
    (scratch / "pyproject.toml").unlink()
    report("plain PyInstaller", f"{plain:.0f} CPU-s")
    project = traced_project(scratch / "timed", device)

    def report_build(what: str, target: str) -> None:
        cpu = run(BUILD, project, FREEZE_OPS_CACHE=scratch / "cache").cpu
        report(what, f"{cpu:.1f} CPU-s, {cpu / plain:.3f}x", target)

    report_build("the first build, with an empty cache", "<= 0.2x")
    shutil.rmtree(project / "build")
    shutil.rmtree(project / "dist")
    report_build("the first build, with bytecode in the cache", "<= 0.1x")
    (project / "app.py").write_text(f"import colorsys\n{APP}")
    report_build("a rebuild after an import is added", "<= 0.03x")


def sizes_at(project: Path, level: str, **variables: str | Path) -> tuple[float, float]:
    """Return the megabytes of the bundle and of its archive."""
    run(BUILD, project, FREEZE_OPS_PRUNE=level, **variables)
    run([*FREEZE_OPS, "package", "dist/app"], project, **variables)
    return megabytes(project / "dist/app"), (project / "dist/app.tar.zst").stat().st_size / 1e6


def report_sizes(scratch: Path, device: str) -> None:
    command = ["git", "archive", RELEASE, "freeze_ops", "hooks", "csrc"]
    archive = subprocess.run(command, cwd=CHECKOUT, stdout=subprocess.PIPE, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(scratch / "release", filter="data")
    old = traced_project(scratch / "old", device, PYTHONPATH=scratch / "release")
    new = traced_project(scratch / "new", device)
    for level, target in (("dependencies", "<= 1.15x"), ("runs", "<= 1.06x")):
        old_size, old_archive = sizes_at(old, level, PYTHONPATH=scratch / "release")
        size, archive_size = sizes_at(new, level)
        report(f"prune = {level}: on disk", f"{size:,.0f} MB, {size / old_size:.3f}x", target)
        report("  its archive", f"{archive_size:,.0f} MB, {archive_size / old_archive:.3f}x", "<= 1.10x")


def report_start(scratch: Path, device: str) -> None:
    project = traced_project(scratch / "started", device)
    run(BUILD, project)
    commands = {"plain": [sys.executable, "app.py"], "frozen": ["dist/app/app"]}
    variables = {"PYTHONDONTWRITEBYTECODE": ""}
    tasks = {}
    for name, command in commands.items():
        tasks[name] = functools.partial(run, [*command, device, "and end at once"], project, **variables)
    seconds = medians(tasks, 40)
    report("to the first step, plain", f"{seconds['plain']:.2f} s")
    report("  frozen", f"{seconds['frozen']:.2f} s, {seconds['frozen'] / seconds['plain']:.3f}x", "<= 1.02x")


if __name__ == "__main__":
    parts = {"time": report_times, "size": report_sizes, "start": report_start}
    for name in [word for word in sys.argv[1:] if word in parts] or parts:
        with tempfile.TemporaryDirectory() as temporary:
            parts[name](Path(temporary), "cuda" if "cuda" in sys.argv else "cpu")
