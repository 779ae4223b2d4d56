"""Freezes that CI has no time for."""

import shutil

import pytest
from support import CHECKOUT, FIXTURES, Project, clean_room, free_port, linux_only, results

pytestmark = [pytest.mark.slow, linux_only]


@pytest.fixture(scope="module")
def trainer(tmp_path_factory):
    pytest.importorskip("transformers")
    pytest.importorskip("accelerate")
    project = Project(tmp_path_factory.mktemp("trainer"))
    shutil.copy(FIXTURES / "apps/hf_trainer.py", project.root)
    project.freeze("hf_trainer.py")
    return project


@pytest.mark.parametrize(("arguments", "op"), [("2", "cpu_adam"), ("3", "cpu_adam"), ("2 lion", "cpu_lion")])
def test_hugging_faces_trainer(trainer, arguments, op):
    unfrozen = results(trainer.python("hf_trainer.py", *arguments.split(), MASTER_PORT=free_port()).stdout)
    output = clean_room(trainer.root / "dist/hf_trainer", "hf_trainer", *arguments.split(), MASTER_PORT="29500").stdout
    assert results(output) == unfrozen and len(unfrozen) == 2
    assert f"FILES /app/_internal/freeze_ops_pack/ops/{op}." in output


def test_deepspeed_with_cx_freeze(tmp_path):
    pytest.importorskip("cx_Freeze")
    project = Project(tmp_path)
    shutil.copy(CHECKOUT / "sample_app/deepspeed_app.py", tmp_path)
    options = {"build_exe": {"build_exe": "out"}}
    project.write(
        "setup.py",
        f"from freeze_ops.freezers.cx_freeze import setup\nsetup(executables=['deepspeed_app.py'], options={options})",
    )
    project.python("setup.py", "build_exe")
    *_, loss, loaded = clean_room(tmp_path / "out", "deepspeed_app", GLOO_SOCKET_IFNAME="lo").stdout.splitlines()
    assert loss in project.python("deepspeed_app.py", MASTER_PORT=free_port()).stdout.splitlines()
    assert loaded.startswith("cpu_adam from /app/lib/freeze_ops_pack/")


def test_prune_saves_a_fifth_of_the_sample(tmp_path):
    project = Project(tmp_path, FREEZE_OPS_OPS="builtin:cpu_adam,builtin:fused_adam")
    project.write("app.py", (CHECKOUT / "sample_app/app.py").read_text())
    sizes, losses = [], []
    for prune in ("false", "true"):
        project.freeze("app.py", "--exclude-module=deepspeed", FREEZE_OPS_PRUNE=prune)
        sizes.append(sum(path.lstat().st_size for path in (tmp_path / "dist").rglob("*") if path.is_file()))
        losses.append(clean_room(tmp_path / "dist/app", "app").stdout)
    print(f"{sizes[0] / 1e6:.0f} MB to {sizes[1] / 1e6:.0f} MB")
    assert sizes[1] <= 0.8 * sizes[0] and losses[0] == losses[1]


@pytest.mark.parametrize(
    ("task", "packages"),
    [("lora", "transformers peft"), ("lightning", "lightning"), ("others", "tiktoken pyfiglet xgboost")],
)
def test_published_packages_run_after_one_trace(published, task, packages):
    for name in packages.split():
        pytest.importorskip(name)
    project, expected = published
    assert results(clean_room(project.root / "dist/published", "published", task).stdout) == expected[task] != []
    assert (project.root / "freeze-ops.trace.json").stat().st_size < 200_000


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """One freeze for all three, with no spec file, hidden import or flag."""
    project = Project(tmp_path_factory.mktemp("published"))
    project.settings("")
    shutil.copy(FIXTURES / "apps/published.py", project.root)
    expected = {}
    for task in ("lora", "lightning", "others"):
        expected[task] = results(project.cli("trace", "published.py", task, status=None).stdout)
    assert "Run `freeze-ops trace`" not in project.freeze("published.py").output
    return project, expected
