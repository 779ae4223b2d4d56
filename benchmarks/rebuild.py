"""Freezing a bare torch app that has one op: the first time, and again after each kind of edit. Takes ten minutes."""

from __future__ import annotations

import shutil
import sys
import tempfile
from pathlib import Path

from measure import FREEZE_OPS, report, run

FREEZE = (sys.executable, "-m", "PyInstaller", "-y", "app.py")
APP = 'import torch, freeze_ops\nprint(freeze_ops.load("twice").twice(torch.ones(1)), "help text")\n'
OP = """#include <torch/extension.h>
at::Tensor twice(at::Tensor x) { return x * 2; }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("twice", twice); }
"""


def main(folder: Path) -> None:
    (folder / "pyproject.toml").write_text('[tool.freeze-ops.extensions.twice]\nsources = ["twice.cpp"]\n')
    (folder / "app.py").write_text(APP)
    (folder / "twice.cpp").write_text(OP)
    cache = folder / "cache"
    cold = run(FREEZE, folder, FREEZE_OPS_CACHE=cache)
    shutil.rmtree(folder / "build")
    first = run(FREEZE, folder, FREEZE_OPS_CACHE=cache)
    report("the first freeze, with its op compiled", f"{first.cpu:.0f} CPU-s")

    def report_rebuild(what: str, target: str) -> None:
        cpu = run(FREEZE, folder, FREEZE_OPS_CACHE=cache).cpu
        report(what, f"{cpu:.1f} CPU-s, {cpu / first.cpu:.2f}x", target)

    report_rebuild("nothing changed", "")
    (folder / "app.py").write_text(APP.replace("help text", "other words"))
    report_rebuild("an edit to Python", "<= 0.3x")
    (folder / "twice.cpp").write_text(OP.replace("x * 2", "x + x"))
    compiling = run([*FREEZE_OPS, "prebuild", "--out", "apart"], folder, FREEZE_OPS_CACHE=cache)
    report_rebuild("an edit to the op, apart from its compile", "<= 0.15x")

    report("wall time of the compile, and of the freeze", f"{compiling.wall:.0f} s, {first.wall:.0f} s")
    longer = max(compiling.wall, first.wall)
    report("a cold freeze against the longer", f"{cold.wall:.0f} s, {cold.wall / longer:.2f}x", "<= 1.15x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
