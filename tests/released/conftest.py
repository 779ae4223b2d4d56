"""Each release, taken from git history, as a second copy of freeze-ops that can be run beside this one."""

import io
import subprocess
import tarfile

import pytest
from support import CHECKOUT, Project

RELEASES = [
    "529e5e69867966ac353dd48ec977b6b3f6c4c87a",
    "db1a78932eb696b6add5f47ff0b4be09528c8d2e",
    "1ef91e10081e70df23eb549a5d4e11e241d6cb33",
]


class Release:
    def __init__(self, folder):
        self.folder = folder

    def running(self, project):
        """The same project, in which every command runs the release's code."""
        search_path = [str(self.folder), *filter(None, [project.variables.get("PYTHONPATH")])]
        variables = {**project.variables, "PYTHONPATH": ":".join(search_path)}
        return Project(project.root, python=project.interpreter, **variables)


@pytest.fixture(scope="session", params=RELEASES, ids=lambda commit: commit[:7])
def release(request, tmp_path_factory):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("needs the git history")
    command = ["git", "archive", request.param, "freeze_ops", "hooks", "csrc"]
    archive = subprocess.run(command, cwd=CHECKOUT, stdout=subprocess.PIPE, check=True).stdout
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    found = Release(folder)
    where = found.running(Project(tmp_path_factory.mktemp("empty"))).python("-c", "import freeze_ops as f; print(f)")
    assert str(folder) in where.stdout
    return found
