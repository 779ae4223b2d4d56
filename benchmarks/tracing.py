"""What tracing adds to a training run that opens 100,000 files, as a ratio of wall times taken in turn."""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FILES = 100_000
ROUNDS = 3

APP = """
from pathlib import Path
import torch

files = sorted(Path(__file__).with_name("data").glob("*/*"))
model = torch.nn.Sequential(torch.nn.Linear(784, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 10))
optimizer = torch.optim.AdamW(model.parameters())
for start in range(0, len(files), 32):
    rows = [torch.frombuffer(bytearray(file.read_bytes()), dtype=torch.uint8) for file in files[start : start + 32]]
    optimizer.zero_grad()
    model(torch.stack(rows) / 255).square().mean().backward()
    optimizer.step()
"""


def make_project(folder: Path) -> None:
    (folder / "pyproject.toml").write_text("[tool.freeze-ops]\n")
    (folder / "app.py").write_text(APP)
    for number in range(FILES):
        path = folder / "data" / str(number % 100) / f"{number}.bin"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes([number % 256]) * 784)


def seconds(folder: Path, *arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    ratios = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_project(folder)
        for _ in range(ROUNDS):
            plain = seconds(folder, "app.py")
            traced = seconds(folder, "-m", "freeze_ops", "trace", "app.py")
            print(f"plain {plain:.1f} s, traced {traced:.1f} s", flush=True)
            ratios.append(traced / plain)
    print(f"traced / plain: {statistics.median(ratios):.2f} (target: under 1.15)")


if __name__ == "__main__":
    main()
