"""Time and memory for 100 small ops beside 10, on the build side and the run side."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from measure import FREEZE_OPS, Cost, report, run, tiny_project

LOAD_ALL = "import freeze_ops; freeze_ops.install('build/freeze-ops'); [freeze_ops.load(f'op{{n}}') for n in range({})]"


def costs(folder: Path, ops: int, cache: Path) -> dict[str, Cost]:
    project = tiny_project(folder, ops)
    # Differs by project, so that the larger one finds none of its ops compiled.
    (project / "tiny.h").write_text(f"#define BASE {ops}")
    return {
        "cold build": run([*FREEZE_OPS, "prebuild"], project, FREEZE_OPS_CACHE=cache),
        "nothing changed": run([*FREEZE_OPS, "prebuild"], project, FREEZE_OPS_CACHE=cache),
        "loading every op": run([sys.executable, "-c", LOAD_ALL.format(ops)], project),
    }


def main(folder: Path) -> None:
    _, few, many = (costs(folder / str(ops), ops, folder / "cache") for ops in (1, 10, 100))
    for name, small in few.items():
        large = many[name]
        report(
            f"{name}: CPU time, {small.cpu:.2f} s to {large.cpu:.2f} s",
            f"{large.cpu / small.cpu:.1f}x",
            "<= 10x",
        )
        memory = f"{name}: peak memory, {small.peak_megabytes:.0f} MB to {large.peak_megabytes:.0f} MB"
        report(memory, f"{large.peak_megabytes / small.peak_megabytes:.1f}x", "<= 10x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
