"""Models from caches, with the hub's real client and torch.hub: tracing, finding, and answering from a bundle."""

import shutil
from types import SimpleNamespace

import pytest
from support import Project, linux_only, read_evidence, results, snapshot

from freeze_ops.bundling import Inventory, Kind
from freeze_ops.bundling.collectors import named
from freeze_ops.bundling.models import find_included_models, for_runtime
from freeze_ops.config import load_settings
from freeze_ops.errors import FreezeOpsError
from freeze_ops.models.hugging_face import HuggingFace
from freeze_ops.reporter import Reporter
from freeze_ops.toolchain import this_platform

pytestmark = linux_only

FILES = {
    "config.json": b"{}",
    "sub/weights.bin": b"weights",
    "same.bin": b"weights",
    "code.py": b"import helper",
    "helper.py": b"",
    "small.txt": b"unread",
    "unread.txt": bytes(1_000_000),
    "other.onnx": b"never fetched",
}
APP = """
import os, huggingface_hub as hub
from huggingface_hub.utils import EntryNotFoundError
folder = hub.snapshot_download("acme/tiny", ignore_patterns=["*.onnx"])
print("RESULT", sorted(set(os.listdir(folder)) - {"unread.txt"}), os.path.basename(folder))
print("RESULT", open(os.path.realpath(hub.hf_hub_download("acme/tiny", "weights.bin", subfolder="sub"))).read())
print("RESULT", open(hub.try_to_load_from_cache("acme/tiny", "code.py")).read(), open(f"{folder}/config.json").read())
print("RESULT", sorted(hub.list_repo_files("acme/tiny")), hub.file_exists("acme/tiny", "other.onnx"))
print("RESULT", hub.model_info("acme/tiny").pipeline_tag, hub.HfApi().resolve_revision("acme/tiny").resolved)
try:
    hub.hf_hub_download("acme/tiny", "absent.json")
except EntryNotFoundError:
    print("RESULT absent")
"""
TORCH_APP = """
import torch
print("RESULT", torch.hub.load("acme/nets:main", "net", verbose=False))
print("RESULT", torch.load(f"{torch.hub.get_dir()}/checkpoints/net-1.pth"))
"""
HUBCONF = """
import torch, layers
def net():
    return layers.WIDTH, torch.hub.load_state_dict_from_url("http://127.0.0.1:9/net-1.pth")
"""


def traced_project(root, hub, app):
    project = Project(root / "app", **hub.variables(root / "home"))
    project.home = root / "home"
    project.home.mkdir(exist_ok=True)
    project.write("app.py", app)
    project.settings("[tool.freeze-ops.runs.one]\ncommand = 'app.py'")
    project.traced = project.cli("trace")
    project.evidence = read_evidence(project.root / "freeze-ops.trace.json")
    return project


@pytest.fixture(scope="module")
def traced(tmp_path_factory, hub):
    commit = hub.publish("acme/tiny", FILES)
    project = traced_project(tmp_path_factory.mktemp("models"), hub, APP)
    project.commit = commit
    return project


def find(project, monkeypatch, setting=True, **variables):
    for name, value in {**project.variables, **variables}.items():
        monkeypatch.setenv(name, str(value))
    settings = load_settings(project.root, {"include-models": setting})
    return find_included_models(settings, project.evidence, Reporter())


def from_bundle(project, models, folder, app, **variables):
    """Run an app unfrozen, with the runtime answering from a folder that is laid out as a bundle."""
    table = list(map(for_runtime, models))
    plan = SimpleNamespace(models=models, context=SimpleNamespace(platform=this_platform()))
    for entry in named.models(plan, Inventory()):
        path = folder / entry.name
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry.kind is Kind.LINK:
            path.symlink_to(entry.path)
        else:
            path.write_bytes(entry.path.read_bytes())
    start = f"from freeze_ops.runtime.models import serve_models; serve_models({str(folder)!r}, {table!r})\n"
    return project.python("-c", start + app, **variables)


def test_the_trace_names_the_model_and_the_line_that_bundles_it(traced):
    assert "the model acme/tiny (0.0 MB, licence: mit) from the Hugging Face hub" in traced.traced.stderr
    assert 'include-models = ["acme/tiny"]' in traced.traced.stderr and traced.traced.stderr.count("warning") == 1
    (model,) = traced.evidence.models
    assert (model.revision, model.refs, set(model.files_on_hub)) == (traced.commit, ("main",), set(FILES))
    assert {file.path for file in model.used_files} == set(FILES) - {"unread.txt", "other.onnx"}
    assert str(traced.home) not in (traced.root / "freeze-ops.trace.json").read_text()


def test_a_bundled_model_answers_as_the_hub_did_with_no_request_and_no_write(traced, hub, monkeypatch, tmp_path):
    models = find(traced, monkeypatch)
    (tmp_path / "home").mkdir()
    hub.requests.clear()
    served = from_bundle(traced, models, tmp_path / "bundle", APP, HOME=tmp_path / "home")
    assert results(served.stdout) == results(traced.traced.stdout) and len(results(served.stdout)) == 6
    assert hub.requests == [] and not list((tmp_path / "home").iterdir())
    assert sum(path.is_symlink() for path in tmp_path.rglob("*.bin")) == 1


def test_other_models_download_into_the_users_own_cache(traced, hub, monkeypatch, tmp_path):
    hub.publish("acme/other", {"a.txt": b"other"})
    app = "from huggingface_hub import hf_hub_download as get\n"
    app += "print('RESULT', get('acme/other', 'a.txt'), get('acme/tiny', 'other.onnx'))"
    served = from_bundle(traced, find(traced, monkeypatch), tmp_path / "bundle", app, HOME=tmp_path)
    other, untraced = results(served.stdout)[0].split()
    assert other.startswith(f"{tmp_path}/.cache/huggingface/hub/models--acme--other/")
    assert untraced == f"{tmp_path}/.cache/huggingface/hub/models--acme--tiny/snapshots/{traced.commit}/other.onnx"


def test_another_machine_fetches_the_pinned_revision_or_is_told_how(traced, hub, monkeypatch, tmp_path):
    hub.publish("acme/tiny", {**FILES, "config.json": b"newer"})
    another = {"HOME": tmp_path, "FREEZE_OPS_CACHE": tmp_path / "cache"}
    with pytest.raises(FreezeOpsError, match=f"Run `hf download acme/tiny code.py .* --revision {traced.commit}`"):
        find(traced, monkeypatch, **another, HF_HUB_OFFLINE=1)
    (files,) = find(traced, monkeypatch, **another, HF_HUB_OFFLINE=0).values()
    assert files["config.json"].is_relative_to(tmp_path) and files["config.json"].read_bytes() == b"{}"
    assert not list(tmp_path.rglob("unread.txt"))


def test_a_file_that_has_changed_is_refused(traced, monkeypatch, tmp_path):
    home = shutil.copytree(traced.home, tmp_path / "home", symlinks=True)
    next(home.rglob("config.json")).write_bytes(b"[]")
    with pytest.raises(FreezeOpsError, match=r"config\.json of the model acme/tiny has changed"):
        find(traced, monkeypatch, HOME=home, FREEZE_OPS_CACHE=tmp_path / "cache")


@pytest.mark.parametrize(("name", "advice"), [("tiny", "Did you mean acme/tiny"), ("x/y", "Trace a run that loads it")])
def test_a_model_that_no_run_used_is_refused(traced, monkeypatch, name, advice):
    with pytest.raises(
        FreezeOpsError, match=f"has {name}, which no traced run used. The runs used acme/tiny.\n{advice}"
    ):
        find(traced, monkeypatch, [name])


def test_torch_hubs_code_and_weights(hub, monkeypatch, tmp_path):
    cache = Project(tmp_path / "home/.cache/torch/hub")
    cache.write("acme_nets_main/hubconf.py", HUBCONF)
    cache.write("acme_nets_main/layers.py", "WIDTH = 7")
    cache.write("acme_nets_main/LICENSE", "MIT License\n")
    cache.write("checkpoints/unused.pth", "")
    cache.python("-c", "import torch; torch.save({'bias': 2}, 'checkpoints/net-1.pth')")
    project = traced_project(tmp_path, hub, TORCH_APP)
    assert 'include-models = ["acme_nets_main", "net-1.pth"]' in project.traced.stderr
    assert "licence: MIT License" in project.traced.stderr and "layers" not in project.evidence.used.modules

    models = find(project, monkeypatch, ["acme/nets", "net-1.pth"])
    served = from_bundle(
        project, models, tmp_path / "bundle", TORCH_APP, HOME="/proc/nowhere", PYTHONDONTWRITEBYTECODE=1
    )
    assert results(served.stdout) == results(project.traced.stdout) == ["(7, {'bias': 2})", "{'bias': 2}"]
    assert {path.rpartition("/")[2] for path in snapshot(tmp_path / "bundle")} == {
        "hubconf.py",
        "layers.py",
        "net-1.pth",
    }
    with_home = from_bundle(project, models, tmp_path / "other", TORCH_APP, HOME=tmp_path / "user")
    assert results(with_home.stdout) == results(served.stdout)

    cache.python("-c", f"import torch; torch.save('own', {str(tmp_path / 'net-1.pth')!r})")
    own = f"import torch; print('RESULT', torch.hub.load_state_dict_from_url('http://x/net-1.pth', {str(tmp_path)!r}))"
    assert results(from_bundle(project, models, tmp_path / "third", own).stdout) == ["own"]


def test_a_blob_in_the_store_that_models_share_is_known_by_its_links(tmp_path):
    hub = Project(tmp_path / "hub")
    blob = hub.write("blobs/ab/abcdef", "weights")
    top = hub.root / "models--acme--tiny"
    for link, target in {
        "blobs/etag": "../../blobs/ab/abcdef",
        f"snapshots/{'0' * 40}/a.bin": "../../blobs/etag",
    }.items():
        (top / link).parent.mkdir(parents=True)
        (top / link).symlink_to(target)
    (found,) = HuggingFace().recognise(blob, {})
    assert (found.model.name, found.path) == ("acme/tiny", "a.bin")
