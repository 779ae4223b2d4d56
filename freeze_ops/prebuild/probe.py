"""Asking torch or DeepSpeed a question, in a child process that sees no GPU."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from ..cache import Cache, key_of
from ..errors import BuildError
from ..files import file_digest

TRACE_VARIABLE = "FREEZE_OPS_TRACE"
_SCRIPTS = Path(__file__).with_name("probes")


def probe(cache: Cache, library: str, request: object, depends_on: object, *, fresh: bool = False) -> Any:
    """Run probes/ask_LIBRARY.py. The answer is cached for as long as `depends_on` stays the same."""
    script = _SCRIPTS / f"ask_{library}.py"
    key = key_of(file_digest(script), sys.version, request, depends_on)
    if not fresh and (answer := cache.recall(key)) is not None:
        return answer
    with cache.lock(key):
        if fresh or (answer := cache.recall(key)) is None:
            answer = _run(cache, library, script, request)
            cache.remember(key, answer)
    return answer


def _run(cache: Cache, library: str, script: Path, request: object) -> Any:
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "TORCH_CUDA_ARCH_LIST": "8.0"}
    environment.pop(TRACE_VARIABLE, None)
    with cache.workspace() as folder:
        # It gets our import path, less any installed ops wheel, whose patches would answer for the library.
        start = (
            "import json, runpy, sys\n"
            "sys.path[:], request = json.load(sys.stdin)\n"
            "sys.meta_path[:] = [f for f in sys.meta_path if not hasattr(f, 'is_freeze_ops')]\n"
            "answer = json.dumps(runpy.run_path(sys.argv[1])['answer'](request))\n"
            "with open(sys.argv[2], 'w') as file: file.write(answer)\n"
        )
        result = subprocess.run(
            [sys.executable, "-c", start, str(script), str(folder / "answer")],
            input=json.dumps([[os.path.abspath(entry) for entry in sys.path], request]).encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=environment,
        )
        if result.returncode == 0:
            return json.loads((folder / "answer").read_bytes())
    printed = result.stdout.decode(errors="replace").strip() or f"status {result.returncode}"
    log = cache.write_log(f"ask-{library}", printed)
    raise BuildError(
        f"the installed {library} could not be asked how it builds its ops: {printed.splitlines()[-1]}\n"
        f"Check that `import {library}` works. The whole log is {log}"
    )
