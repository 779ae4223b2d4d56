import os
import sys

import pytest

from freeze_ops.runtime import commands, processes
from freeze_ops.runtime.processes import workers


@pytest.fixture(autouse=True)
def started_by_the_app(monkeypatch):
    monkeypatch.setenv(processes.PARENT_VARIABLE, os.path.basename(sys.executable))


def recognise(traced=None):
    return processes._takeover_for("app.py", False, traced)


@pytest.mark.parametrize(
    ("arguments", "recognised"),
    [
        (["--multiprocessing-fork", "tracker_fd=5", "pipe_handle=7"], True),
        (["--multiprocessing-fork", "parent_pid=5", "pipe_handle=7"], True),
        (["-B", "-S", "-X", "utf8", "-c", "from multiprocessing.resource_tracker import main;main(4)"], True),
        (
            [
                "-c",
                "from multiprocessing.forkserver import main; main(3, 4, ['__main__'], **{'sys_path': []})",
            ],
            True,
        ),
        (["--multiprocessing-fork"], False),
        (["--multiprocessing-fork", "pipe_handle=print(1)"], False),
        (["-c", "from multiprocessing.resource_tracker import main;main(4);print(1)"], False),
        (["-c", "config.yaml"], False),
        (["-v"], False),
    ],
)
def test_only_multiprocessings_own_command_lines(arguments, recognised):
    command = commands.parse(arguments)
    assert bool(command and workers.recognise(command)) is recognised


@pytest.mark.parametrize(
    ("given", "left"),
    [
        ("-u /bundle/app.py --local_rank=0 -u x", "--local_rank=0 -u x"),
        ("-u /dist/program x", "x"),
        ("-u -m app x", "x"),
        ("-u alice", "-u alice"),
        ("-m app", "-m app"),
    ],
)
def test_a_rank_loses_only_pythons_flags(monkeypatch, given, left):
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setattr(sys, "argv", ["/dist/program", *given.split()])
    assert recognise() is None
    assert sys.argv[1:] == left.split()


@pytest.mark.parametrize("given", ["-u other.py", "-u -m json.tool"])
def test_a_rank_runs_nothing_but_the_app(monkeypatch, given):
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setattr(sys, "argv", ["/dist/program", *given.split()])
    with pytest.raises(SystemExit, match="can run only its own script"):
        recognise()


@pytest.mark.parametrize("variable", ["OMPI_COMM_WORLD_RANK", "SLURM_PROCID", "MV2_COMM_WORLD_RANK"])
def test_a_rank_of_mpi_or_slurm(monkeypatch, variable):
    monkeypatch.setenv(variable, "1")
    monkeypatch.setattr(sys, "argv", ["/dist/program", "-u", "app.py", "train"])
    assert recognise() is None and sys.argv[1:] == ["train"]


@pytest.mark.parametrize(
    ("given", "outcome"),
    [
        ("-m pkg.job x", "runs"),
        ("-u /elsewhere/pkg/tool.py x", "runs"),
        ("/bundle/app.py x", "runs"),
        ("-m json.tool", "refused"),
        ("-c print(1)", "refused"),
        ("-m test", "the app's"),
        ("-c config.yaml", "the app's"),
        ("/elsewhere/tool.py", "the app's"),
    ],
)
def test_with_a_record_only_what_was_traced_runs(monkeypatch, given, outcome):
    monkeypatch.setattr(sys, "argv", ["/dist/program", *given.split()])
    monkeypatch.setattr("freeze_ops.runtime._bundled_pack", "/bundle/freeze_ops_pack")
    traced = dict.fromkeys(["-m pkg.job", "script pkg/tool.py", "script app.py"], "")
    try:
        found = "runs" if recognise(traced) else "the app's"
    except SystemExit:
        found = "refused"
    assert found == outcome and recognise(None) is None
