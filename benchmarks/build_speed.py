"""Building DeepSpeed's cpu_adam and fused_adam: freeze-ops beside DeepSpeed's own JIT. Takes about ten minutes."""

from __future__ import annotations

import re
import statistics
import sys
import tempfile
from pathlib import Path

from measure import FREEZE_OPS, report, run

PREBUILD = (
    *FREEZE_OPS,
    "prebuild",
    "--ops",
    "deepspeed:cpu_adam,deepspeed:fused_adam",
    "--accelerator",
    "cpu",
)
IMPORT = "from deepspeed.ops.op_builder import CPUAdamBuilder, FusedAdamBuilder"


def main(folder: Path) -> None:
    jit = f"{IMPORT}; CPUAdamBuilder().load(); FusedAdamBuilder().load()"
    theirs = run([sys.executable, "-c", jit], folder, TORCH_EXTENSIONS_DIR=folder / "jit", DS_ACCELERATOR="cpu").cpu
    theirs -= run([sys.executable, "-c", IMPORT], folder, DS_ACCELERATOR="cpu").cpu
    report("DeepSpeed's JIT, one CPU, less its import", f"{theirs:.0f} CPU-s")
    one = run([*PREBUILD, "--cpu", "v3"], folder, FREEZE_OPS_CACHE=folder / "one").cpu
    report("cold, one level", f"{one:.0f} CPU-s, {one / theirs:.2f}x", "<= 0.35x, aim 0.15x")
    cache = folder / "three"
    three = run(PREBUILD, folder, FREEZE_OPS_CACHE=cache).cpu
    report("cold, three levels", f"{three:.0f} CPU-s, {three / theirs:.2f}x", "<= 0.85x, aim 0.5x")
    idle = statistics.median(run(PREBUILD, folder, FREEZE_OPS_CACHE=cache).wall for _ in range(9))
    report("nothing changed", f"{idle:.2f} s", "<= 1 s, aim 0.3 s")
    size = max(path.stat().st_size for path in folder.glob("build/freeze-ops/ops/cpu_adam.*"))
    report("the largest cpu_adam variant", f"{size / 1e6:.2f} MB", "<= 0.5 MB")

    (folder / "app.py").write_text("import deepspeed\n")
    settings = {"FREEZE_OPS_CACHE": str(cache), "FREEZE_OPS_OPS": "cpu_adam,fused_adam"}
    freeze = run([sys.executable, "-m", "PyInstaller", "app.py"], folder, **settings)
    hook = float(re.findall(r"freeze-ops: done in ([\d.]+) s", freeze.output)[0])
    report(
        "a warm hook's share of a freeze",
        f"{hook:.1f} of {freeze.wall:.0f} s, {hook / freeze.wall:.1%}",
        "<= 5%, aim 1%",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
