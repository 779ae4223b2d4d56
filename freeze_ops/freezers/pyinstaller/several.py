"""Making an executable for each script of one analysis, with one copy of the Python code for them all.

PyInstaller's own spec file for several scripts has one EXE, which runs them in turn. So the EXE that it calls is ours.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PyInstaller.building import api, build_main
from PyInstaller.config import CONF

from ...bundling import PROGRAMS_LIST, SHARED_CODE
from ...files import write_if_changed

# It runs before PyInstaller's importer starts, which reads the code from wherever this attribute says.
_FIRST_SCRIPT = f"""
def _share():
    import os, sys

    sys._pyinstaller_pyz = os.path.join(sys._MEIPASS, {SHARED_CODE!r}) + "?0"
    # So that one program finds another by its name.
    folder = os.path.dirname(sys.executable)
    others = [entry for entry in os.environ.get("PATH", os.defpath).split(os.pathsep) if entry != folder]
    os.environ["PATH"] = os.pathsep.join([folder, *others])

_share()
del _share
"""


def make_several(names: Mapping[str, str]) -> None:
    """Have the spec file make these executables. Each is given by the path of its script."""

    def make_executables(code: Any, scripts: list[Any], *others: Any, **options: Any) -> _Programs:
        first_script = Path(CONF["workpath"], SHARED_CODE).with_suffix(".py")
        write_if_changed(first_script, _FIRST_SCRIPT.encode())
        first = [(first_script.stem, str(first_script), "PYSOURCE")]
        no_code = api.PYZ([])

        programs = _Programs()
        for own_script, name in names.items():
            own = [item for item in scripts if _is_same(item[1], own_script)]
            start_up = [item for item in scripts if not any(_is_same(item[1], each) for each in names)]
            programs.append(api.EXE(first, no_code, start_up + own, *others, **{**options, "name": name}))
        listed = Path(CONF["workpath"], PROGRAMS_LIST)
        write_if_changed(listed, "".join(f"{os.path.basename(program.name)}\n" for program in programs).encode())
        programs.append([(SHARED_CODE, code.name, "DATA"), (PROGRAMS_LIST, str(listed), "DATA")])
        return programs

    def collect(programs: _Programs, *others: Any, **options: Any) -> Any:
        return api.COLLECT(*programs, *others, **options)

    build_main.EXE, build_main.COLLECT = make_executables, collect


class _Programs(list[Any]):
    """What COLLECT is given in the place of one executable."""


def _is_same(one: str, other: str) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)
