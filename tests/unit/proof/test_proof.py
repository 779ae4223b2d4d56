"""The parts of a proof, without a freeze."""

import os
import re

import pytest
from support import Project, posix_only

from freeze_ops.bundling import Bundle
from freeze_ops.config import Run
from freeze_ops.errors import SettingsError
from freeze_ops.proof.compare import Comparison, show_differences
from freeze_ops.proof.diagnosis import Diagnosis
from freeze_ops.proof.keep import check_keepable, keep
from freeze_ops.proof.numbers import Allowance, relative_difference
from freeze_ops.proof.sides import STREAMS, Outcome
from freeze_ops.record import Evidence, Usage
from freeze_ops.runs import Ending, ResolvedRun, hidden_paths


@pytest.mark.parametrize(
    ("plain", "frozen", "tolerance", "agree"),
    [
        ("loss 1.0", "loss 1.00001", 0, False),
        ("loss 1.0", "loss 1.00001", 1e-4, True),
        ("loss 1000.0", "loss 1000.05", 1e-4, True),
        ("loss  1e-9", "loss -2e-9", 1e-6, True),
        ("tensor([1., 2.])", "tensor([0.99999, 2.])", 1e-4, True),
        ("the loss is 0.5.", "the loss is 0.50001.", 1e-4, True),
        ("loss 1.0", "loss 1.1", 1e-4, False),
        ("loss 1.0", "loss nan", 1, False),
        ("loss 1.0", "gain 1.0", 1, False),
        ("loss 1.0", "loss 1.0 2", 1, False),
        ("rows 100000", "rows 100001", 1e-3, False),
        ("it has 100000.", "it has 100001.", 1e-3, False),
        ("rows 100000", "rows 100001", 1, True),
        ("rows 100", "rows 5000", 1, False),
        ("id 9007199254740993", "id 9007199254740992", 1e-3, False),
        ("sha a1000000f", "sha a1000001f", 1, False),
        ("sha 1234e567", "sha 1235e567", 0.5, False),
        ("version 2.13.0", "version 2.14.0", 0.5, False),
        ("a b", "a  b", 0.5, False),
    ],
)
def test_numbers_agree_within_the_tolerance(plain, frozen, tolerance, agree):
    assert (relative_difference(plain.encode(), frozen.encode(), Allowance.of(tolerance)) is not None) == agree


def differences(folder, files, outputs=("out",), tolerance=0.01):
    """How two sides differ that wrote these (plain, frozen) pairs. A text that starts with -> is a link."""
    outcomes = []
    for position, side in enumerate(("plain", "frozen")):
        project = Project(folder / side)
        for stream in STREAMS:
            project.write(stream, "")
        for name, texts in files.items():
            path = project.write(f"written/{name}", texts[position] or "")
            if texts[position] is None or texts[position].startswith("->"):
                path.unlink()
            if (texts[position] or "").startswith("->"):
                path.symlink_to(texts[position][2:])
        outcomes.append(Outcome(side, Ending(0), project.root))
    comparison = Comparison(Run("", (), outputs=outputs), *outcomes, Allowance.of(tolerance))
    return show_differences(comparison.differences, outcomes)


def test_a_difference_shows_both_sides_where_they_part(tmp_path):
    files = {"out/a": ("same\n" + "." * 999 + "A", "same\n" + "." * 999 + "B"), "out/b": ("1\n2\n", "1\n")}
    long, short = differences(tmp_path, files)
    assert re.fullmatch(r"line 2 of the output out/a differs\n  plain:  \.+A\n  frozen: \.+B", long)
    assert "frozen: (no such line)" in short


def test_outputs_are_compared_file_by_file(tmp_path):
    files = {"same": ("1", "1"), "near.txt": ("1.0", "1.001"), "bytes": ("\1 1.0", "\1 1.001"), "lost": ("1", None)}
    files["space"] = ("\x09", "\x0c")
    binary, lost, space = differences(tmp_path, {f"out/{name}": texts for name, texts in files.items()})
    assert "out/bytes differs; it is not text" in binary and "not written" in lost and "out/space" in space


@posix_only
def test_links_in_outputs_are_compared_with_what_they_lead_to(tmp_path):
    files = {"out/latest": ("->step-2", "->step-1"), "out/best": ("->../kept",) * 2, "kept/loss": ("1", "2")}
    behind, link = differences(tmp_path, files | {"out/loop": ("->loop",) * 2})
    assert "the output kept/loss" in behind and "frozen: a link to step-1" in link


def test_hidden_paths(tmp_path):
    for name in ("data/a", "model/b", "out/c", "key"):
        Project(tmp_path).write(name, "")
    run = Run("", (), inputs=("data",), outputs=("out/c",), env=(("KEY", "key"),))
    resolved = ResolvedRun(run, None, ["train", "data/a", "--model=model", "out", "."], tmp_path)
    assert hidden_paths(resolved) == ["model", "key"]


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
    diagnosis = Diagnosis(bundle, Evidence(used=Usage(modules=("traced",))), tmp_path, tmp_path)
    assert words in diagnosis.cause_of(Ending(1, f"No module named 'earlier'\n{printed}\nFailed to execute script"))
    assert "instruction" in diagnosis.cause_of(Ending(132, ""))
