import os
import subprocess
from types import SimpleNamespace

from freeze_ops.runtime.adapters.deepspeed import patch_numa


def test_a_machine_without_numactl_is_one_node(tmp_path):
    numa = SimpleNamespace(get_numa_cores=lambda: subprocess.check_output([tmp_path / "numactl", "--hardware"]))
    patch_numa(numa)
    assert numa.get_numa_cores() == [list(range(os.cpu_count()))]


def test_numactls_own_answer_stands():
    numa = SimpleNamespace(get_numa_cores=lambda: [[0], [1]])
    patch_numa(numa)
    assert numa.get_numa_cores() == [[0], [1]]
