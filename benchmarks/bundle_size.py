"""What `prune` takes off an app that uses torch.compile. With a CUDA build of torch that is a GPU bundle."""

from __future__ import annotations

import shutil
import sys
import tempfile
from pathlib import Path

from measure import FREEZE_OPS, megabytes, report, run

APP = 'import torch\nprint("RESULT", torch.compile(lambda x: x.sin().sum())(torch.ones(64)))\n'


def freeze_and_measure(folder: Path, prune: str) -> float:
    run([sys.executable, "-m", "PyInstaller", "app.py"], folder, FREEZE_OPS_PRUNE=prune)
    printed = run(["dist/app/app"], folder).output
    size = megabytes(folder / "dist")
    report(f"prune = {prune}", f"{size:,.0f} MB", printed.strip().splitlines()[-1])
    shutil.rmtree(folder / "dist")
    return size


def main(folder: Path) -> None:
    (folder / "app.py").write_text(APP)
    run([*FREEZE_OPS, "trace", "app.py"], folder)
    whole = freeze_and_measure(folder, "false")
    pruned = freeze_and_measure(folder, "true")
    report("saved", f"{1 - pruned / whole:.1%}", "of a GPU bundle 15% or more")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
