"""Asking an installed library a question, in a child process that sees no GPU.

A probe is a script with a function `answer(request)`, whose argument and result are JSON data.
"""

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

# Set in every process that `freeze-ops trace` is watching. A probe must not be one.
_TRACE_VARIABLE = "FREEZE_OPS_TRACE"

# The child gets our import path, less any installed ops wheel, whose patches would answer for the library.
_CHILD = """
import json, pathlib, runpy, sys
script, answer_file = sys.argv[1:]
sys.path[:], request = json.load(sys.stdin)
sys.meta_path[:] = [finder for finder in sys.meta_path if not hasattr(finder, "is_freeze_ops")]
answer = runpy.run_path(script)["answer"](request)
pathlib.Path(answer_file).write_text(json.dumps(answer))
"""


def run_probe(
    cache: Cache, library: str, script: Path, request: object, depends_on: object, *, fresh: bool = False
) -> Any:
    """Return a probe's answer. Unless `fresh`, it comes from the cache for as long as `depends_on` is the same."""
    key = key_of(file_digest(script), sys.version, request, depends_on)
    answer = None if fresh else cache.recall(key)
    if answer is not None:
        return answer
    with cache.lock(key):
        if not fresh:  # another build may have asked while we waited
            answer = cache.recall(key)
        if answer is None:
            answer = _ask_child(cache, library, script, request)
            cache.remember(key, answer)
    return answer


def _ask_child(cache: Cache, library: str, script: Path, request: object) -> Any:
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "TORCH_CUDA_ARCH_LIST": "8.0"}
    environment.pop(_TRACE_VARIABLE, None)
    import_path = list(map(os.path.abspath, sys.path))
    with cache.workspace() as folder:
        answer_file = folder / "answer"
        result = subprocess.run(
            [sys.executable, "-c", _CHILD, str(script), str(answer_file)],
            input=json.dumps([import_path, request]).encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=environment,
        )
        if result.returncode == 0:
            return json.loads(answer_file.read_bytes())
    printed = result.stdout.decode(errors="replace").strip() or f"status {result.returncode}"
    log = cache.write_log(f"ask-{library}", printed)
    raise BuildError(
        f"the installed {library} could not be asked how it builds its ops: {printed.splitlines()[-1]}\n"
        f"Check that `import {library}` works. The whole log is {log}"
    )
