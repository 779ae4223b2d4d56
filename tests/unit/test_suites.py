"""A test suite as a run: what the app's code used counts, and nothing else does."""

import pytest
from support import Project, linux_only, read_evidence

pytestmark = linux_only

FILES = {
    "site-packages/both/__init__.py": "import pkgutil\nfrom . import part\npkgutil.get_data('both', 'table.txt')\n",
    "site-packages/both/part.py": "import sched\n",
    "site-packages/both/table.txt": "",
    "site-packages/both/testclient.py": "import only_tests\n",
    "site-packages/only_tests/__init__.py": "import pkgutil, netrc\npkgutil.get_data('only_tests', 'table.txt')\n",
    "site-packages/only_tests/table.txt": "",
    "site-packages/a_plugin.py": "import mailbox\n",
    "app/shop/__init__.py": "",
    "app/shop/late.py": "",
    "app/shop/in_child.py": "",
    "app/shop/page.txt": "",
    "app/shop/cli.py": """
import concurrent.futures, importlib, pathlib, subprocess, sys
import both
def work(sample):
    importlib.import_module("shop.late")
    concurrent.futures.ThreadPoolExecutor().submit(importlib.import_module, "shelve").result()
    subprocess.run(["true"])
    subprocess.run([sys.executable, "-m", "json.tool"], input=b"1", check=True)
    return pathlib.Path(__file__).with_name("page.txt").read_text() + sample.read_text() + open("work/rates.txt").read()
if __name__ == "__main__":
    importlib.import_module("shop.in_child")
""",
    "app/work/rates.txt": "",
    "app/helpers.py": "import graphlib\n",
    "app/golden.txt": "",
    "app/tests/__init__.py": "",
    "app/tests/conftest.py": "import wave\n",
    "app/tests/helper.py": "import colorsys\n",
    "app/tests/sample.txt": "",
    # The tests are first to load what the app uses too.
    "app/tests/test_work.py": """
import pathlib, subprocess, sys, unittest
import both.testclient, helpers
from . import helper
from shop import cli
class Work(unittest.TestCase):
    def test_it(self):
        golden = open("golden.txt").read() + open("work/rates.txt").read()
        subprocess.run(["sleep", "0"])
        subprocess.run([sys.executable, "-c", "import ftplib"])
        subprocess.run([sys.executable, "-m", "shop.cli"], check=True)
        assert cli.work(pathlib.Path(__file__).with_name("sample.txt")) == golden
""",
}


@pytest.fixture(scope="module", params=["pytest -p a_plugin -k work tests", "-m unittest"])
def project(request, tmp_path_factory):
    top = Project(tmp_path_factory.mktemp("suite"))
    for name, text in FILES.items():
        top.write(name, text)
    project = Project(top.root / "app", PYTHONPATH=top.root / "site-packages")
    project.settings(f"project.scripts.shop = 'shop.cli:work'\ntool.freeze-ops.runs.tests.command = '{request.param}'")
    project.cli("trace")
    project.used = read_evidence(project.root / "freeze-ops.trace.json").used
    return project


def test_what_the_app_used_counts_though_a_test_used_it_first(project):
    used = project.used
    assert {"shop.cli", "shop.late", "shop.in_child", "both", "both.part", "sched", "shelve", "json.tool"} <= set(
        used.modules
    )
    assert used.read == ("both/table.txt", "shop/page.txt")
    assert used.not_bundled == ("./work/rates.txt",)
    assert (used.programs, used.commands) == (("true",), ("-m json.tool",))


def test_the_runner_and_the_tests_stay_out(project):
    used = project.used
    packages = {name.partition(".")[0] for name in used.found_modules}
    tests_own = {"tests", "only_tests", "netrc", "wave", "colorsys", "helpers", "graphlib", "ftplib"}
    runners = {"pytest", "_pytest", "pluggy", "unittest", "a_plugin", "mailbox", "xdist", "hypothesis"}
    assert not packages & (tests_own | runners) and "both.testclient" not in used.modules
    assert not (used.distributions or used.rewritten or used.libraries or used.listed or used.tested)


def test_an_edit_to_a_test_makes_the_run_out_of_date(project):
    evidence = read_evidence(project.root / "freeze-ops.trace.json")
    assert "tests/test_work.py" in evidence.depends_on.files and "tests" in evidence.depends_on.listed
