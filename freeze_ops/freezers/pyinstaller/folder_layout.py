"""Laying out the folder that `build` makes: an executable for each script, and the Python code beside them, once.

The libraries' code and the app's own are in two archives, so that an edit to the app changes only a small file.
PyInstaller's own spec file has one PYZ, and one EXE that runs all the scripts in turn. So those that it calls are ours.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from PyInstaller.building import api, build_main
from PyInstaller.config import CONF

from ...bundling import OWN_CODE, PROGRAMS_LIST, SHARED_CODE
from ...files import write_if_changed
from .surroundings import is_own

# It runs before PyInstaller's importer starts, which opens the archive that sys._pyinstaller_pyz names.
_FIRST_SCRIPT = f"""
def _share():
    import os, sys
    import pyimod01_archive

    Reader = pyimod01_archive.ZlibArchiveReader

    class ReaderOfBoth(Reader):
        def __init__(self, *args, **kwargs):
            pyimod01_archive.ZlibArchiveReader = Reader
            super().__init__(*args, **kwargs)
            self._own = Reader(os.path.join(sys._MEIPASS, {OWN_CODE!r}), 0)
            self.toc.update(self._own.toc)

        def extract(self, name, *args, **kwargs):
            reader = self._own if name in self._own.toc else super()
            return reader.extract(name, *args, **kwargs)

    pyimod01_archive.ZlibArchiveReader = ReaderOfBoth
    sys._pyinstaller_pyz = os.path.join(sys._MEIPASS, {SHARED_CODE!r}) + "?0"

_share()
del _share
"""
# So that one program finds another by its name.
_FOR_SEVERAL = """
def _find_others():
    import os, sys

    folder = os.path.dirname(sys.executable)
    others = [entry for entry in os.environ.get("PATH", os.defpath).split(os.pathsep) if entry != folder]
    os.environ["PATH"] = os.pathsep.join([folder, *others])

_find_others()
del _find_others
"""


class LibraryCode(api.PYZ):  # type: ignore[misc]
    """PyInstaller names a target's files after its class. rebuild.py leaves this one's when the app is edited."""


class _Programs(list[Any]):
    """What COLLECT is given in the place of one executable."""


def lay_out_folder(names: Mapping[str, str], own_packages: Collection[str]) -> None:
    """Have the spec file make these executables. Each is given by the path of its script."""

    def make_archives(modules: list[Any], *others: Any, **options: Any) -> list[Any]:
        own = [item for item in modules if is_own(item[1]) or item[0].partition(".")[0] in own_packages]
        libraries = sorted(set(modules) - set(own))
        for part in (own, libraries):
            CONF["code_cache"][id(part)] = CONF["code_cache"].get(id(modules))
        return [(SHARED_CODE, LibraryCode(libraries, **options).name, "DATA"), (OWN_CODE, api.PYZ(own).name, "DATA")]

    def make_executables(archives: list[Any], scripts: list[Any], *others: Any, **options: Any) -> _Programs:
        first_script = Path(CONF["workpath"], SHARED_CODE).with_suffix(".py")
        write_if_changed(first_script, (_FIRST_SCRIPT + (_FOR_SEVERAL if len(names) > 1 else "")).encode())
        first = [(first_script.stem, str(first_script), "PYSOURCE")]
        no_code = api.PYZ([])

        programs = _Programs()
        for own_script, name in names.items():
            own = [item for item in scripts if _is_same(item[1], own_script)]
            start_up = [item for item in scripts if not any(_is_same(item[1], each) for each in names)]
            named = {"name": name} if len(names) > 1 else {}  # a single one may have been given another by --name
            programs.append(api.EXE(first, no_code, start_up + own, *others, **(options | named)))
        listed = Path(CONF["workpath"], PROGRAMS_LIST)
        write_if_changed(listed, "".join(f"{os.path.basename(program.name)}\n" for program in programs).encode())
        programs.append([*archives, (PROGRAMS_LIST, str(listed), "DATA")])
        return programs

    def collect(programs: _Programs, *others: Any, **options: Any) -> Any:
        return api.COLLECT(*programs, *others, **options)

    build_main.PYZ, build_main.EXE, build_main.COLLECT = make_archives, make_executables, collect


def _is_same(one: str, other: str) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)
