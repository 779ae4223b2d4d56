"""A shortcut may never change what an op does."""

import pytest
import torch
from support import Project, linux_only, results

from freeze_ops.config import load_settings
from freeze_ops.integrations import open_context
from freeze_ops.integrations.deepspeed.recipes import SHORTCUTS
from freeze_ops.prebuild import Recipe, Shortcut, Target, VariantPlan
from freeze_ops.prebuild.compile import compile_all
from freeze_ops.prebuild.compile.pool import Pool
from freeze_ops.reporter import Reporter

IN_CI = ("cpu_adam",)


@linux_only
@pytest.mark.parametrize("name", [pytest.param(n, marks=() if n in IN_CI else pytest.mark.slow) for n in SHORTCUTS])
def test_same_functions_and_bits_as_deepspeeds_own_build(tmp_path, name):
    pytest.importorskip("deepspeed")
    project = Project(tmp_path, "apps")
    project.cli("prebuild", "--ops", name)
    theirs = project.python("fingerprint.py", name).stdout
    ours = project.python("fingerprint.py", name, project.pack).stdout
    assert f"FILE {project.pack}" in ours and f"FILE {project.pack}" not in theirs
    assert results(ours) == results(theirs) and len(results(ours)) >= 2
    assert all(path.stat().st_size < 500_000 for path in project.pack.glob("ops/*"))
    if name.endswith("_adam"):  # and the built-in op can stand behind DeepSpeed's optimizer
        expected = torch.load(tmp_path / f"{name}-torch.float32.pt")
        project.cli("prebuild", "--ops", f"builtin:{name}")
        assert f"FILE {project.pack}" in project.python("fingerprint.py", name, project.pack).stdout
        torch.testing.assert_close(torch.load(tmp_path / f"{name}-torch.float32.pt"), expected, atol=2e-6, rtol=0)


def build(project, **flags):
    project.write("second.cpp", "static int clash;")
    sources = tuple(str(project.root / name) for name in ("tiny.cpp", "second.cpp"))
    job = VariantPlan(Recipe("tiny", project.root, sources, shortcut=Shortcut("", merge=True)), Target())
    context = open_context(load_settings(project.root, flags), Reporter())
    pool = Pool(context)
    binary = compile_all(context, pool, [job], {job})[job]
    return len(binary.commands.recipe.sources), pool.steps_run


def test_merging_the_setting_and_the_fallback(cold, monkeypatch):
    monkeypatch.setenv("FREEZE_OPS_CACHE", str(cold.cache))
    assert build(cold) == (1, 2)
    assert build(cold, shortcuts=False) == (2, 3)
    cold.write("tiny.h", "static int clash;\n#define BASE 40")
    sources, ran = build(cold)
    assert sources == 2 and ran >= 2
    assert build(cold) == (2, 0)  # it is not tried again
