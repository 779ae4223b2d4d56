"""The names, flags, settings and output that programs were written against."""

import json
import re

import pytest
from support import TINY, linux_only

from freeze_ops.config import load_settings

pytestmark = linux_only

DESCRIBE_API = """
import inspect, json, freeze_ops
from freeze_ops.freezers import cx_freeze
names = {name: getattr(freeze_ops, name) for name in freeze_ops.__all__} | {"setup": cx_freeze.setup}
def describe(thing):
    if inspect.isclass(thing):
        return [base.__name__ for base in thing.__mro__]
    return [f"{p.name} {p.kind} {p.default}" for p in inspect.signature(thing).parameters.values()]
print(json.dumps({name: describe(thing) for name, thing in names.items()}))
"""
# A value for each of the release's settings.
SETTINGS = {
    "ops": "A-b, c",
    "exclude": "d",
    "deepspeed-config": "ds.json",
    "cpu": "v2 avx512",
    "accelerator": "cuda,cpu",
    "cuda-arch": "8.0;9.0+PTX",
    "glibc": "2.28",
    "out": "made",
    "jobs": "3",
    "shortcuts": "no",
    "compiler-launcher": "ccache --quiet",
    "prebuilt": "elsewhere",
    "prune": "true",
    "strict": "1",
}
READ_SETTINGS = """
import json, pathlib, sys
import freeze_ops.config.settings
load_settings = getattr(freeze_ops.config, "load_settings", None) or freeze_ops.config.settings.load_settings
settings = load_settings(pathlib.Path.cwd())
print(json.dumps({key: repr(getattr(settings, key.replace("-", "_"))) for key in sys.argv[1:]}))
"""


def assert_holds(new, old, where="the document"):
    """Every field of `old` is in `new` with the same value. Fields may have been added."""
    if isinstance(old, dict):
        for key in old:
            assert key in new, f"{where} lost {key}"
            assert_holds(new[key], old[key], f"{where}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for index, item in enumerate(old):
            assert_holds(new[index], item, f"{where}[{index}]")
    else:
        assert new == old, where


def test_functions_and_classes(release, tiny):
    pytest.importorskip("cx_Freeze")
    old = json.loads(release.running(tiny).python("-c", DESCRIBE_API).stdout)
    assert len(old) >= 10
    assert_holds(json.loads(tiny.python("-c", DESCRIBE_API).stdout), old)


def test_commands_and_flags(release, tiny):
    def flags(project, command):
        return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*|\{[a-z,]+\}", project.cli(command, "--help").stdout))

    old = release.running(tiny)
    commands = re.findall(r"^    (\w+) ", old.cli("--help").stdout, re.M)
    assert len(commands) >= 8
    for command in commands:
        assert flags(old, command) <= flags(tiny, command), command


@pytest.mark.parametrize("given_in", ["file", "variables"])
def test_settings_mean_the_same(release, tiny, monkeypatch, given_in):
    monkeypatch.delenv("FREEZE_OPS_ACCELERATOR")
    if given_in == "file":
        lines = [f'{key} = "{value}"\n' for key, value in SETTINGS.items()]
        extension = 'include-dirs = "i"\ncflags = "-O1 -g"\ncuda-cflags = "-G"\nldflags = "-lm"\nis-python-module = 0'
        tiny.settings("".join(["[tool.freeze-ops]\n", *lines, TINY, extension]))
    else:
        for key, value in SETTINGS.items():
            monkeypatch.setenv("FREEZE_OPS_" + key.upper().replace("-", "_"), value)
    old = json.loads(release.running(tiny).python("-c", READ_SETTINGS, *SETTINGS, "extensions").stdout)
    settings = load_settings(tiny.root)
    assert {key: repr(getattr(settings, key.replace("-", "_"))) for key in old} == old


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("prebuild", 0),
        ("prebuild --ops absent", 2),
        ("prebuild --compiler-launcher absent", 1),
        ("inspect absent", 1),
        ("verify absent", 1),
        ("trace absent.py", 2),
        ("cache --days soon", 2),
        ("absent", 2),
    ],
)
def test_exit_statuses(release, tiny, arguments, status):
    for project in (release.running(tiny), tiny):
        assert project.cli(*arguments.split(), status=None).returncode == status


def test_json_output(release, tiny):
    old = release.running(tiny)
    tiny.settings(TINY + 'cflags = "-march=native"')
    old.cli("prebuild")
    for arguments in (["list", "--json"], ["inspect", "--json", tiny.pack]):
        assert_holds(json.loads(tiny.cli(*arguments).stdout), json.loads(old.cli(*arguments).stdout))


def test_paths_lead_to_the_same_things(release, tiny):
    for thing in ("pack", "cache"):
        assert tiny.cli("path", thing).stdout == release.running(tiny).cli("path", thing).stdout
    hooks = tiny.root / tiny.cli("path", "hooks").stdout.strip()
    assert (hooks / "hook-deepspeed.py").is_file()
    assert "class FreezeOpsPlugin" in (tiny.root / tiny.cli("path", "nuitka").stdout.strip()).read_text()
