"""The parts of a proof, without a freeze."""

import os
import re
import sys

import pytest
from freeze_ops.checks.bundle import Bundle
from freeze_ops.checks.keep import check_keepable, keep
from freeze_ops.checks.proof.compare import lines_agree, output_differences, text_difference
from freeze_ops.checks.proof.diagnosis import Diagnosis
from freeze_ops.checks.proof.process import Ending, Job, Listener, run_job
from freeze_ops.checks.proof.workplace import Workplace, hidden_paths
from freeze_ops.checks.sizes import describe_sizes
from support import Project, posix_only

from freeze_ops.config import Run
from freeze_ops.errors import SettingsError
from freeze_ops.record import Record, Usage


@pytest.mark.parametrize(
    ("unfrozen", "frozen", "tolerance", "agree"),
    [
        ("loss 1.0", "loss 1.00001", 0, False),
        ("loss 1.0", "loss 1.00001", 1e-4, True),
        ("loss 1000.0", "loss 1000.05", 1e-4, True),
        ("loss  1e-9", "loss -2e-9", 1e-6, True),
        ("loss 1.0", "loss 1.1", 1e-4, False),
        ("loss 1.0", "loss nan", 1, False),
        ("loss 1.0", "gain 1.0", 1, False),
        ("loss 1.0", "loss 1.0 2", 1, False),
    ],
)
def test_numbers_agree_within_the_tolerance(unfrozen, frozen, tolerance, agree):
    assert lines_agree(unfrozen.encode(), frozen.encode(), tolerance) == agree


def test_a_difference_shows_both_sides_where_they_part(tmp_path):
    write = Project(tmp_path).write
    difference = text_difference("x", write("a", "same\n" + "." * 999 + "A"), write("b", "same\n" + "." * 999 + "B"), 0)
    assert re.fullmatch(r"line 2 of x differs\n  unfrozen: \.+A\n  frozen:   \.+B", difference)
    assert "frozen:   (no such line)" in text_difference("x", write("a", "1\n2\n"), write("b", "1\n"), 0)


def test_outputs_are_compared_file_by_file(tmp_path):
    files = {"same": ("1", "1"), "near.txt": ("1.0", "1.001"), "bytes": ("\0a", "\0b"), "lost": ("1", None)}
    for name, texts in files.items():
        for side, text in zip("uf", texts, strict=True):
            if text is not None:
                Project(tmp_path / side).write(f"out/{name}", text)
    never, binary, lost = output_differences(["out", "typo"], tmp_path / "u", tmp_path / "f", 0.01)
    assert "neither app wrote the output typo" in never and "out/bytes" in binary and "not written" in lost


def test_a_job_keeps_the_chosen_lines_and_the_end(tmp_path):
    code = r"import sys; print('bar\rloss 1\r\nother\nloss 2', end=''); sys.exit('the end')"
    listeners = (Listener(re.compile("^loss"), tmp_path / "kept"), Listener())
    ending = run_job(Job([sys.executable, "-c", code], tmp_path, os.environ, 60, listeners))
    assert (tmp_path / "kept").read_text() == "loss 1\nloss 2\n"
    assert ending.status == 1 and ending.last_lines(1) == ["  the end"]


def test_a_job_is_stopped_at_its_timeout(tmp_path):
    assert run_job(Job([sys.executable, "-c", "while True: pass"], tmp_path, os.environ, 0.2)).status is None


@pytest.mark.parametrize("is_isolated", [False, pytest.param(True, marks=posix_only)])
@pytest.mark.parametrize(
    ("inputs", "read"), [(["data", "data/a"], "data/a"), (["../up"], "../up"), (["."], "data/a"), ([".."], "../up")]
)
def test_inputs_are_at_the_same_path_and_are_not_among_what_was_written(tmp_path, inputs, read, is_isolated):
    user = Project(tmp_path / "user")
    kept = [user.write("project/data/a", "text"), user.write("up", "text")]
    place = Workplace(tmp_path / "scratch", user.root / "project", inputs, is_isolated=is_isolated)
    place.prepare()
    assert (place.working / read).read_text() == "text"
    (place.working / "result").touch()
    assert os.listdir(place.set_aside("done")) == ["result"]
    assert all(path.read_text() == "text" for path in kept)


def test_hidden_paths(tmp_path):
    for name in ("data/a", "model/b", "out/c", "key"):
        Project(tmp_path).write(name, "")
    run = Run("", (), inputs=("data",), outputs=("out",), env=(("KEY", "key"),))
    assert hidden_paths(run, ["train", "data/a", "--model=model", "out", "."], tmp_path, tmp_path / "dist") == [
        "model",
        "key",
    ]


def test_keep_replaces_only_what_it_kept(tmp_path):
    folder = tmp_path / "kept"
    for name in ("first", "second"):
        keep({"": Project(tmp_path / name).write(f"out/{name}", "").parent.parent}, folder)
    assert os.listdir(folder / "out") == ["second"]
    (folder / "out/second").write_text("edited by its owner")
    for other in (folder, tmp_path, folder / "out/second"):
        with pytest.raises(SettingsError, match="Give --keep a new or empty"):
            check_keepable(other)


@posix_only
@pytest.mark.parametrize(
    ("printed", "words"),
    [
        ("ModuleNotFoundError: No module named 'a.b'", "the module a.b.\nRun `freeze-ops trace`"),
        ("ModuleNotFoundError: No module named 'traced'", "--exclude-module"),
        ("ImportError: cannot import name 'b' from 'a' (unknown location)", "the module a.b"),
        ("PackageNotFoundError: No package metadata was found for liger-kernel", "the metadata of liger-kernel"),
        ("OSError: libx.so.1: cannot open shared object file: No such file or directory", "the library libx.so.1"),
        ("[Errno 2] No such file or directory: '/app/_internal/pkg/a.txt'", "the file pkg/a.txt.\nRun `freeze-ops"),
        ("[Errno 2] No such file or directory: '/t/_MEIab12/pkg/a.txt'", "the file pkg/a.txt"),
        ("[Errno 2] No such file or directory: '/app/_internal/beside.json'", 'Add "beside.json" to include-files'),
        ("[Errno 2] No such file or directory: 'beside.json'", "--input"),
        ("[Errno 2] No such file or directory: 'sh'", "the program sh"),
        ("[Errno 30] Read-only file system: '/nonexistent'", "it writes /nonexistent"),
        ("OSError: could not get source code", "the source"),
    ],
)
def test_an_error_is_explained(tmp_path, printed, words):
    Project(tmp_path).write("beside.json", "")
    bundle = Bundle("onedir", tmp_path / "/app", None, "_internal/freeze_ops_pack/", {}, {})
    place = Workplace(tmp_path / "scratch", tmp_path, (), is_isolated=True)
    diagnosis = Diagnosis(bundle, Record(used=Usage(modules=("traced",))), place, tmp_path)
    assert words in diagnosis.cause_of(Ending(1, f"No module named 'earlier'\n{printed}\nFailed to execute script"))
    assert "instruction" in diagnosis.cause_of(Ending(132, ""))


def test_sizes_are_by_package(tmp_path):
    sizes = {"app": 5, "_internal/torch/test/a": 30, "_internal/torch/b": 10, "_internal/numpy.libs/c": 20}
    described = describe_sizes(Bundle("onedir", tmp_path, None, "_internal/freeze_ops_pack/", {}, sizes))
    assert (described["total"], described["prunable"]) == (65, 30)
    assert list(described["packages"].items())[:2] == [("torch", 40), ("numpy", 20)]
