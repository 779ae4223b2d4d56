"""Programs that one spec file puts in one folder."""

import pytest
from support import TINY, Project, clean_room, linux_only, results

pytestmark = [pytest.mark.slow, linux_only]

APP = """
import multiprocessing, freeze_ops
def work(_):
    return {name!r}, freeze_ops.load({op!r}).value()
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print("RESULT", *pool.apply(work, [0]))
"""
SPEC = """
def program(found, name, other=""):
    scripts = [script for script in found.scripts if script[0] != other]
    return [EXE(PYZ(found.pure), scripts, exclude_binaries=True, name=name), found.binaries, found.datas]

together = Analysis(["one.py", "two.py"], hooksconfig={"freeze_ops": {"exclude": ["other"]}})
apart = Analysis(["three.py"], hooksconfig={"freeze_ops": {"exclude": ["tiny"]}})
COLLECT(*program(together, "one", "two"), *program(together, "two", "one"), *program(apart, "three"), name="all")
"""


def test_each_has_its_own_ops_and_its_own_script(tmp_path):
    project = Project(tmp_path, "tiny")
    project.settings(TINY + TINY.replace("tiny]", "other]") + 'cflags = "-DEXTRA=5"')
    ops = {"one": "tiny", "two": "tiny", "three": "other"}
    for name, op in ops.items():
        project.write(f"{name}.py", APP.format(name=name, op=op))
    project.write("all.spec", SPEC)
    project.freeze("all.spec")
    printed = [results(clean_room(tmp_path / "dist/all", name).stdout) for name in ops]
    assert printed == [["one 42"], ["two 42"], ["three 45"]]
    for name, op in ops.items():
        assert f"loaded  project:{op}" in project.cli("verify", f"dist/all/{name}", "--timeout", "60", "--").stdout
