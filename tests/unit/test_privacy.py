"""Which of the author's files a bundle gets."""

import json

import pytest
from support import Project, finished, linux_only, need

from freeze_ops.bundling import Kind, plan_freeze
from freeze_ops.private import is_private, secret_variables
from freeze_ops.reporter import Reporter

pytestmark = linux_only


@pytest.mark.parametrize(
    "name",
    [
        "id_rsa",
        "id_ed25519",
        "server.key",
        "site.pem",
        "store.p12",
        "prod.env",
        ".env",
        "a/.ssh/b",
        "secrets.toml",
        "client_secret_12.json",
        "credentials",
        "api-key.txt",
        "token.txt",
        "hf_token",
        "secrets/db.bin",
        "one.py.bak",
        "notes.txt~",
        "model.pt.orig",
    ],
)
def test_what_looks_private(tmp_path, name):
    assert is_private(name, Project(tmp_path).write(name, "text"))


@pytest.mark.parametrize(
    "name",
    [
        "tokenizer.json",
        "tokens.txt",
        "special_tokens_map.json",
        "id_rsa.pub",
        "keymap.json",
        "secrets.py",
        "password.html",
    ],
)
def test_what_does_not(tmp_path, name):
    assert not is_private(name, Project(tmp_path).write(name, "text"))


def test_a_files_start_counts_too(tmp_path):
    write = Project(tmp_path).write
    assert is_private("a.json", write("a.json", '{"a": "-----BEGIN PRIVATE KEY-----"}'))
    assert is_private("a.yaml", write("a.yaml", "hub: hf_" + "a" * 34))
    assert not is_private("ca.pem", write("ca.pem", "-----BEGIN CERTIFICATE-----"))


def test_which_variables_look_secret():
    variables = {"HF_TOKEN": "abcdefgh", "TOKENIZERS_PARALLELISM": "abcdefgh", "MY_KEY": "1", "SSH_KEY": "/usr/bin"}
    assert secret_variables(variables) == {"HF_TOKEN": "abcdefgh"}


def planned(project, command, code, settings="", run=""):
    project.write("pkg/__init__.py", "import os\nos.chdir(os.path.dirname(__file__))")
    project.write("app.py", f"import os, pkg\n{code}")
    project.settings(f'[tool.freeze-ops]\n{settings}\n[tool.freeze-ops.runs.one]\ncommand = "app.py"\n{run}')
    command("trace")
    return plan_freeze([project.root / "app.py"], {}, project.root / "work", Reporter()).inventory


def own_files(inventory):
    return {place for place in inventory.paths_of(Kind.FILE) if ".dist-info" not in place}


def test_only_a_setting_that_names_a_key_brings_it_and_ignored_weights_ship(tiny, command):
    finished([need("git"), "init", "-q", tiny.root])
    tiny.write(".gitignore", "*.pt\nlocal*")
    for name in ("pkg/weights.pt", "pkg/id_rsa", "pkg/site.key", "conf/a.json", "conf/secrets.toml"):
        tiny.write(name, "text")
    for name in ("pkg/local.json", "pkg/local.py"):
        tiny.write(name, "").chmod(0o600)
    code = "import pkg.local\nfor name in ('weights.pt', 'id_rsa', 'site.key', 'local.json'): open(name)"
    inventory = planned(tiny, command, code, 'include-files = ["pkg/site.key", "conf"]')
    assert own_files(inventory) == {"pkg/weights.pt", "pkg/site.key", "conf/a.json"}
    assert set(inventory.left_out) == {"pkg/id_rsa", "pkg/local.json", "conf/secrets.toml", "pkg.local"}


def test_one_runs_input_or_output_stays_so_when_another_reads_it(tiny, command):
    for name in ("pkg/rows.txt", "pkg/model.bin", "pkg/cache/old", "pkg/table.txt"):
        tiny.write(name, "text")
    tiny.write("train.py", "import os, pkg\nopen('model.bin', 'w')\nos.makedirs('cache', exist_ok=True)")
    other = '[tool.freeze-ops.runs.train]\ncommand = "train.py"\ninputs = "pkg/rows.txt"'
    code = "for name in ('rows.txt', 'model.bin', 'cache/old', 'table.txt'): open(name)"
    assert own_files(planned(tiny, command, code, run=other)) == {"pkg/table.txt"}


def test_a_search_for_plug_ins_brings_modules_alone(tiny, command):
    for name in ("pkg/one.py", "pkg/notes.txt", "pkg/sub/__init__.py", "pkg/scripts/deploy.py"):
        tiny.write(name, "")
    inventory = planned(tiny, command, "import pkgutil\nlist(pkgutil.iter_modules(pkg.__path__))")
    assert {name for name in inventory.modules if name.startswith("pkg.")} == {"pkg.one", "pkg.sub"}
    assert not own_files(inventory) and not inventory.of(Kind.NAME_ONLY)


@pytest.mark.parametrize("hook", ["sitecustomize", "usercustomize"])
def test_what_python_imports_as_it_starts_counts_only_if_the_app_imports_it_too(tiny, tmp_path, hook):
    start = Project(tmp_path / "start")
    start.write(f"{hook}.py", "import my_tokens, shared, wave")
    start.write("my_tokens.py", "")
    start.write("shared/__init__.py", "open(__path__[0] + '/table.txt')")
    start.write("shared/table.txt", "")
    if hook == "usercustomize":
        start.write("sitecustomize.py", "import site\nsite.ENABLE_USER_SITE = True")
    tiny.write("app.py", "import importlib, sys\nassert 'my_tokens' in sys.modules\nimportlib.import_module('shared')")
    tiny.cli("trace", "app.py", PYTHONPATH=start.root)
    text = (tiny.root / "freeze-ops.trace.json").read_text()
    used = json.loads(text)["used"]
    assert "my_tokens" not in text and "shared" in used["modules"] and used["read"] == ["shared/table.txt"]


def test_source_ships_only_where_a_compiler_may_read_it(tiny, command):
    modules = {name: tiny.write(f"{name}.py", text) for name, text in {"licence": "", "layers": "import torch"}.items()}
    tiny.write("app.py", "import licence\ndef export(model):\n    import torch\n    torch.jit.script(model)")
    tiny.settings("[tool.freeze-ops]")

    def sources():
        return own_files(plan_freeze([tiny.root / "app.py"], modules, tiny.root / "work", Reporter()).inventory)

    assert sources() == {"app.py", "layers.py"}
    command("trace", "app.py")
    assert sources() == set()
