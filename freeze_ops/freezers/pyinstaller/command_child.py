"""PyInstaller's own command, which then also says which executables it made. A spec file may put them anywhere.

usage: command_child.py RESULT_FILE PYINSTALLER_ARGUMENTS
"""

import json
import os
import sys
from typing import Any


def main() -> None:
    del sys.path[0]  # this file's folder, whose modules are not the app's
    from PyInstaller.__main__ import run
    from PyInstaller.building.datastruct import Target

    result_file = sys.argv.pop(1)
    targets = []
    real_finish = Target.__postinit__

    def note_and_finish(target: Any) -> None:
        targets.append(target)
        real_finish(target)

    Target.__postinit__ = note_and_finish
    run(sys.argv[1:])
    with open(result_file, "w") as file:
        json.dump(_executables_of(targets), file)


def _executables_of(targets: list[Any]) -> list[str]:
    executables = []
    for target in targets:
        kind = type(target).__name__
        if kind == "EXE" and not target.exclude_binaries:
            executables.append(target.name)
        elif kind == "COLLECT":
            executables += [os.path.join(target.name, name) for name, _, code in target.toc if code == "EXECUTABLE"]
    return list(map(os.path.abspath, executables))


if __name__ == "__main__":
    main()
