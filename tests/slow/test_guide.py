"""Follows docs/guide.md in an empty folder, with freeze-ops installed from a wheel, and compares what it shows."""

import os
import re
import shlex
import sys

import pytest
from support import CHECKOUT, finished, linux_only, need

pytestmark = [pytest.mark.slow, linux_only]

MARK = "=== next command ==="


def steps_of(guide):
    """Each shell command, with the output that the guide shows for it. Saving a file is a command too."""
    for name, kind, block in re.findall(r"(?:Save this as `(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", guide, re.S | re.M):
        if name:
            yield f"printf %s {shlex.quote(block)} > {name}", ""
            continue
        assert kind in ("console", "yaml")
        yield from re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.M)


def pattern_for(shown):
    """Sizes, counts and versions differ between machines. A result must be as shown."""
    pattern = ""
    for line in shown.splitlines():
        if line == "…":
            pattern += r"(?:.*\n)*?"
            continue
        words = re.escape(line).replace("…", ".*")
        if not line.startswith("score"):
            words = re.sub(r"(?<![\w/[-])\d+(\\\.\d+)?", r"[\\d,.]+", words)
        pattern += re.sub(r"(\\ )+", " +", words) + r"\n"
    return pattern


def test_the_guide_is_true(tmp_path):
    need("zstd")
    finished([sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, CHECKOUT])
    (wheel,) = tmp_path.glob("freeze_ops-*.whl")
    guide = (CHECKOUT / "docs/guide.md").read_text("utf-8").replace("path/to/freeze-ops", shlex.quote(str(wheel)))
    # For a machine that cannot reach torch's own index, this is another command that installs its CPU build.
    installing = re.search(r"uv pip install --quiet .*", guide)[0]
    guide = guide.replace(installing, os.environ.get("FREEZE_OPS_TEST_CPU_TORCH", installing))
    steps = list(steps_of(guide))
    assert len(steps) > 10

    # The guide starts in a shell that knows nothing of this checkout, with empty caches.
    ours = ("FREEZE_OPS_", "PYTHON", "TORCH_", "VIRTUAL_ENV")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    folders = [folder for folder in variables["PATH"].split(os.pathsep) if not folder.startswith(sys.prefix)]
    variables["PATH"] = os.pathsep.join([os.path.join(sys.base_prefix, "bin"), *folders])
    variables["XDG_CACHE_HOME"] = str(tmp_path / "caches")
    variables["PIP_CONSTRAINT"] = str(CHECKOUT / "requirements-dev.txt")
    variables["PIP_DISABLE_PIP_VERSION_CHECK"] = variables["PYTHONUNBUFFERED"] = "1"
    (tmp_path / "empty").mkdir()
    script = "".join(f"{command}\necho {MARK} $SECONDS s\n" for command, _ in steps)
    printed = finished(["bash", "-ec", f"exec 2>&1\n{script}"], cwd=tmp_path / "empty", env=variables).stdout
    print(printed)

    outputs = re.split(f"{MARK}.*\n", printed)
    for (command, shown), output in zip(steps, outputs[:-1], strict=True):
        assert not shown or re.fullmatch(pattern_for(shown), output), f"$ {command}\n{output}"
