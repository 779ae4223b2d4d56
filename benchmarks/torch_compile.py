"""torch.compile frozen, against unfrozen: the first call, a training step, and launching a Triton kernel.

usage: torch_compile.py cpu|cuda [FOLDER] [-- PYINSTALLER_ARGS]

A FOLDER is kept, and an app that is already frozen in it is used again.
"""

from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from measure import FREEZE_OPS, report, run

UNFROZEN = [sys.executable, "compile_app.py"]
FROZEN = ["dist/compile_app/compile_app"]
# Unfrozen, with our launcher: it shows what freezing costs apart from that.
FROM_PACK = [
    sys.executable,
    "-c",
    "import freeze_ops, runpy; freeze_ops.install('dist/compile_app/_internal/freeze_ops_pack');"
    "runpy.run_path('compile_app.py', run_name='__main__')",
]


class App:
    """A running app with caches in a home of this name, which are empty the first time."""

    def __init__(self, command: list[str], folder: Path, device: str, home: str) -> None:
        variables = {"HOME": str(folder / home), "TORCHINDUCTOR_CACHE_DIR": str(folder / home / "inductor")}
        self._process = subprocess.Popen(
            [*command, device],
            cwd=folder,
            env={**os.environ, **variables, "CCACHE_DISABLE": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def do(self, task: str) -> Any:
        assert self._process.stdin is not None and self._process.stdout is not None
        print(task, file=self._process.stdin, flush=True)
        for line in self._process.stdout:
            if line.startswith("RESULT "):
                return json.loads(line.removeprefix("RESULT "))
        raise SystemExit(f"{self._process.args!r} ended in {task}")


def freeze(folder: Path, device: str, pyinstaller_arguments: list[str]) -> None:
    for name in ("compile_app.py", "compile_kernel.py"):
        shutil.copy(Path(__file__).with_name(name), folder)
    tasks = ["first_call=compiled"]
    if device == "cuda":
        tasks += ["launches", "mixed_devices=8"]
    run([*FREEZE_OPS, "trace", "compile_app.py", device, *tasks], folder)
    run([sys.executable, "-m", "PyInstaller", "-y", "compile_app.py", *pyinstaller_arguments], folder)


def in_turn(contenders: dict[str, tuple[App, str]], rounds: int) -> dict[str, float]:
    """Return each one's median seconds. They take turns, in a rotating order."""
    names = list(contenders)
    times: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(rounds):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            app, task = contenders[name]
            times[name].append(app.do(task)["seconds"])
    return {name: statistics.median(found) for name, found in times.items()}


def measure(folder: Path, device: str) -> None:
    for home in folder.glob("home-*"):
        shutil.rmtree(home)
    cold = App(UNFROZEN, folder, device, "home-author").do("first_call=compiled")
    unfrozen, frozen = App(UNFROZEN, folder, device, "home-author"), App(FROZEN, folder, device, "home-customer")
    warm, first = unfrozen.do("first_call=compiled"), frozen.do("first_call=compiled")
    for name, result in (("unfrozen, cold", cold), ("unfrozen, warm", warm), ("frozen", first)):
        report(f"first call, {name}", f"{result['seconds']:.2f} s", f"losses {result['losses']}")
    report("  frozen against cold", f"{first['seconds'] / cold['seconds']:.2f}x", "on the CPU 0.5x or less")
    report("  frozen against warm", f"{first['seconds'] / warm['seconds']:.2f}x", "on the GPU 1.25x or less")

    contenders = {"unfrozen": (unfrozen, "step=compiled"), "frozen": (frozen, "step=compiled")}
    steps = in_turn({**contenders, "eager": (unfrozen, "step=eager")}, rounds=60)
    for name, seconds in steps.items():
        report(f"a step, {name}", f"{1000 * seconds:.2f} ms")
    report("  speed of frozen", f"{steps['unfrozen'] / steps['frozen']:.2f}x", "on the CPU 0.97x or more")
    if device == "cuda":
        measure_gpu(folder, unfrozen, frozen)


def measure_gpu(folder: Path, unfrozen: App, frozen: App) -> None:
    apps = {"unfrozen": unfrozen, "frozen": frozen, "unfrozen from the pack": App(FROM_PACK, folder, "cuda", "home-3")}
    times = in_turn({name: (app, "launches") for name, app in apps.items()}, rounds=21)
    for name, seconds in times.items():
        report(f"50,000 launches, {name}", f"{seconds:.2f} s")
    report("  speed of frozen", f"{times['unfrozen'] / times['frozen']:.2f}x", "0.97x or more")
    for name, app in (("unfrozen", unfrozen), ("frozen", frozen)):
        report(f"first call of an untraced model, {name}", f"{app.do('first_call=untraced')['seconds']:.2f} s")


def main() -> None:
    words = [*sys.argv[1:], "--"]
    device, *kept = words[: words.index("--")]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(kept[0] if kept else temporary).absolute()
        folder.mkdir(exist_ok=True)
        if not (folder / FROZEN[0]).exists():
            freeze(folder, device, words[words.index("--") + 1 : -1])
        measure(folder, device)


if __name__ == "__main__":
    main()
