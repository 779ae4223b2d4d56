import os
import subprocess
from types import SimpleNamespace

import pytest

from freeze_ops.runtime.adapters.deepspeed import do_without_df, patch_numa


def test_a_machine_without_numactl_is_one_node(tmp_path):
    numa = SimpleNamespace(get_numa_cores=lambda: subprocess.check_output([tmp_path / "numactl", "--hardware"]))
    patch_numa(numa)
    assert numa.get_numa_cores() == [list(range(os.cpu_count()))]


def test_numactls_own_answer_stands():
    numa = SimpleNamespace(get_numa_cores=lambda: [[0], [1]])
    patch_numa(numa)
    assert numa.get_numa_cores() == [[0], [1]]


def test_deepspeed_alone_is_spared_the_lack_of_df(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(subprocess, "check_output", subprocess.check_output)
    do_without_df()
    asks = "import subprocess; assert subprocess.check_output(['df', '-T', '.'], encoding='utf-8') == ''"
    exec(asks, {"__name__": "deepspeed.ops.matmul_ext"})
    with pytest.raises(FileNotFoundError):
        exec(asks, {"__name__": "app"})
