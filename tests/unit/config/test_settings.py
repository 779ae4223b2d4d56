import pytest

from freeze_ops import SettingsError
from freeze_ops.config import find_root, load_settings, values

USUAL = '[tool.freeze-ops]\nops = ["cpu_adam", "fused_adam"]\ncuda-arch = ["9.0"]\nglibc = "2.30"\n'


def read(folder, content, flags=None):
    (folder / "pyproject.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings(folder, flags)


@pytest.mark.parametrize(
    "saved",
    [
        USUAL.encode("utf-8-sig"),
        USUAL.encode("utf-16"),
        USUAL.replace("\n", "\r\n"),
        USUAL.replace("freeze-ops", "freeze_ops"),
        USUAL.replace("freeze-ops", '"freeze-ops"'),
        USUAL.replace("[tool.freeze-ops]", "[ tool . freeze-ops ]"),
        USUAL.replace("cuda-arch", "cuda_arch"),
        USUAL.replace('["9.0"]', "9.0"),
        USUAL.replace('["9.0"]', "[90]"),
        USUAL.replace('"2.30"', "2.30"),
        USUAL.replace('["cpu_adam", "fused_adam"]', '"CPU-Adam, fused_adam  cpu_adam"'),
    ],
    ids=range(11),
)
def test_settings_as_people_save_them(tmp_path, saved):
    settings = read(tmp_path, saved)
    assert (settings.ops, settings.glibc) == (("cpu_adam", "fused_adam"), (2, 30))
    assert list(map(str, settings.cuda_arch)) == ["9.0"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("opps = []", "unknown setting 'opps'.*\nDid you mean ops"),
        ("ops = true", "ops = True .*expected a string"),
        ("jobs = 0", "whole number"),
        ('prune = "maybe"', "true, false"),
        ('cpu = "v5"', "x86-64-v2"),
        ('accelerator = "rocm"', "rocm accelerator is not supported"),
        ("cuda-arch = 9", "'9' is not an architecture"),
        ('cuda-arch = "8.0"\ncuda_arch = "9.0"', "set twice"),
        ("ops = [", "not valid TOML"),
        ("ops =\xa0[]", r"line 2.*\n  'ops =\\xa0"),
        ('extensions.a = {source = "a.cpp"}', "Did you mean sources"),
        ('extensions."a b; rm" = {sources = "a.cpp"}', "cannot name an op"),
        ("extensions.a = {}", "has no sources"),
    ],
)
def test_a_mistake_is_named(tmp_path, line, message):
    with pytest.raises(SettingsError, match=message):
        read(tmp_path, f"[tool.freeze-ops]\n{line}\n")


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(SettingsError, match="line 2, is not UTF-8"):
        read(tmp_path, "[tool.freeze-ops]\n# café\n".encode("cp1252"))


def test_a_broken_file_that_is_not_ours_is_left_alone(tmp_path):
    assert read(tmp_path, "[project\n").ops is None


def test_flags_beat_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    text = '[tool.freeze-ops]\njobs = 1\ncuda-arch = "7.5"\n'
    assert read(tmp_path, text).jobs == 1
    monkeypatch.setenv("MAX_JOBS", "2")
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "8.0")
    assert (read(tmp_path, text).jobs, str(read(tmp_path, text).cuda_arch[0])) == (2, "8.0")
    monkeypatch.setenv("FREEZE_OPS_JOBS", "3")
    assert (read(tmp_path, text).jobs, read(tmp_path, text, {"jobs": "4"}).jobs) == (3, 4)


@pytest.mark.parametrize(
    ("text", "archs"),
    [
        ("8.0;9.0", "8.0 9.0"),
        ("9.0 8.0", "8.0 9.0"),
        ("sm_90,sm_120", "9.0 12.0"),
        ("9.0a", "9.0a"),
        ("9.0;9.0+ptx", "9.0+PTX"),
        ("sm_100 compute_100", "10.0+PTX"),
        ("Ampere", "8.0 8.6+PTX"),
    ],
)
def test_architecture_spellings(text, archs):
    assert " ".join(map(str, values.cuda_archs(text))) == archs


def test_the_project_is_the_nearest_one_above_the_script(tmp_path):
    for name in ("outer", "outer/inner"):
        (tmp_path / name / "src").mkdir(parents=True)
        (tmp_path / name / "pyproject.toml").touch()
    assert find_root(tmp_path / "outer/inner/src/app.py", tmp_path / "outer") == (tmp_path / "outer/inner").resolve()
    assert find_root(tmp_path / "app.py", tmp_path / "outer/src") == (tmp_path / "outer").resolve()
