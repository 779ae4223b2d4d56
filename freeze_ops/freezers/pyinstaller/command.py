"""Running PyInstaller for `freeze-ops build`, with its log in a file and only what matters passed on."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...errors import BuildError
from ...files import write_if_changed
from ...installed import import_root
from ...reporter import Reporter
from ...runs import Program
from ...toolchain import this_platform

# Under the project. It is not the project's own folder, where a spec file of the author's may have the same name.
_GENERATED = "build/freeze-ops-specs"
# Not build/ itself, where PyInstaller would write in a folder of the program's name, which may be the author's.
_WORK = "build/freeze-ops-work"
_CHILD = Path(__file__).with_name("command_child.py")
# PyInstaller takes these options' paths as relative to the spec file, and the user means the current folder.
_PATH_OPTIONS = ("--add-data", "--add-binary", "--icon", "-i", "--splash", "--version-file", "--manifest")


def split_distpath(arguments: Sequence[str]) -> tuple[Path | None, list[str]]:
    """Return the folder that PyInstaller's arguments name with --distpath, if any, and the other arguments."""
    parser = argparse.ArgumentParser(prog="pyinstaller", add_help=False, allow_abbrev=False)
    parser.add_argument("--distpath", type=os.path.abspath)
    options, others = parser.parse_known_args(arguments)
    return options.distpath and Path(options.distpath), others


def run_pyinstaller(
    program: Program,
    root: Path,
    destination: Path,
    arguments: Sequence[str],
    variables: Mapping[str, str],
    reporter: Reporter,
) -> list[Path]:
    """Freeze a program, whose script may be a spec file, into a folder. Return the executables."""
    folder = root / _GENERATED
    folder.mkdir(parents=True, exist_ok=True)
    log_file = folder / f"{program.name}.log"
    command = [sys.executable, str(_CHILD), "--noconfirm", f"--distpath={destination}", f"--workpath={root / _WORK}"]
    command += [*_target_options(program, folder), *_with_absolute_paths(arguments), _script_for(program, folder)]

    environment = {**os.environ, **variables, "PYTHONIOENCODING": "utf-8:backslashreplace"}
    results = _run(command, environment, log_file, reporter)
    if "executables" not in results:
        error = results.get("error") or "\n  ".join(["PyInstaller failed:", *_last_lines(log_file)])
        raise BuildError(f"{error}\nPyInstaller's whole log is {log_file}")
    return list(map(Path, results["executables"]))


def _target_options(program: Program, folder: Path) -> list[str]:
    if program.script is not None and program.script.suffix == ".spec":
        return []
    options = [f"--specpath={folder}", f"--name={program.name}"]
    if program.import_root is not None:
        options.append(f"--paths={program.import_root}")
    if program.module and not program.function:
        options.append(f"--hidden-import={program.module}")
        root = program.import_root or import_root(program.module)
        if root is not None and root.joinpath(*program.module.split(".")).is_dir():
            options.append(f"--hidden-import={program.module}.__main__")
    return options


def _script_for(program: Program, folder: Path) -> str:
    if program.script is not None:
        return str(program.script / "__main__.py" if program.script.is_dir() else program.script)
    launcher = folder / program.launcher_name
    write_if_changed(launcher, program.launcher_text.encode())
    return str(launcher)


def _with_absolute_paths(arguments: Sequence[str]) -> list[str]:
    absolute = []
    previous = ""
    for word in arguments:
        option, equals, value = word.partition("=")
        if previous in _PATH_OPTIONS and word != "NONE":
            absolute.append(os.path.join(os.getcwd(), word))
        elif equals and option in _PATH_OPTIONS and value != "NONE":
            absolute.append(f"{option}={os.path.join(os.getcwd(), value)}")
        else:
            absolute.append(word)
        previous = word
    return absolute


def _run(command: list[str], environment: dict[str, str], log_file: Path, reporter: Reporter) -> dict[str, Any]:
    """Pass on the child's notes and warnings, and return its other messages by kind."""
    results = {}
    with open(log_file, "wb") as log:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, env=environment
        )
    assert process.stdout is not None
    with process:
        try:
            for line in process.stdout:
                if not line.startswith(b'["'):  # as from a sitecustomize that prints
                    continue
                kind, content = json.loads(line)
                if kind == "note":
                    reporter.note(f"  {content}")
                elif kind == "warning":
                    reporter.warn(content)
                else:
                    results[kind] = content
        except KeyboardInterrupt:
            this_platform().interrupt(process)
            raise
    return results


def _last_lines(log_file: Path) -> list[str]:
    return log_file.read_text("utf-8", errors="replace").splitlines()[-3:]
