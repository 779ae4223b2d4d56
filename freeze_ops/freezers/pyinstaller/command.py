"""Running PyInstaller for `freeze-ops build`, with its log in a file and only what matters passed on."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from ...errors import BuildError
from ...files import write_atomically
from ...reporter import Reporter
from ...toolchain import this_platform
from ...tracing import Program

# Under the project. It is not the project's own folder, where a spec file of the author's may have the same name.
_GENERATED = "build/freeze-ops-specs"
_CHILD = Path(__file__).with_name("command_child.py")
# PyInstaller takes these options' paths as relative to the spec file, and the user means the current folder.
_PATH_OPTIONS = ("--add-data", "--add-binary", "--icon", "-i", "--splash", "--version-file", "--manifest")
_OUR_LINE = re.compile(r"\d+ (INFO|WARNING): freeze-ops: (.*)")
_STAGES = {
    "Running Analysis": "finding the app's modules",
    "Looking for dynamic libraries": "finding shared libraries",
    "checking PYZ": "packing Python code",
    "checking COLLECT": "copying files",
}


def run_pyinstaller(
    program: Program, root: Path, arguments: Sequence[str], prune: bool, reporter: Reporter
) -> list[Path]:
    """Freeze a program, whose script may be a spec file, into the project's dist/. Return the executables."""
    folder = root / _GENERATED
    folder.mkdir(parents=True, exist_ok=True)
    result_file = folder / f"{program.name}.json"
    log_file = folder / f"{program.name}.log"
    command = [sys.executable, str(_CHILD), str(result_file), "--noconfirm"]
    command += [f"--distpath={root / 'dist'}", f"--workpath={root / 'build'}", *_target_options(program, folder)]
    command += [*_with_absolute_paths(arguments), _script_for(program, folder)]

    environment = {**os.environ, "FREEZE_OPS_PRUNE": str(prune), "PYTHONIOENCODING": "utf-8:backslashreplace"}
    with open(log_file, "w", encoding="utf-8") as log:
        status, last_lines = _run(command, environment, log, reporter)
    if status != 0:
        raise BuildError(f"{_error_in(last_lines)}\nPyInstaller's whole log is {log_file}")
    return list(map(Path, json.loads(result_file.read_bytes())))


def _target_options(program: Program, folder: Path) -> list[str]:
    if program.script is not None and program.script.suffix == ".spec":
        return []
    options = [f"--specpath={folder}", f"--name={program.name}"]
    if program.import_root is not None:
        options.append(f"--paths={program.import_root}")
    if program.module and not program.function:
        options.append(f"--hidden-import={program.module}")
        options.append(f"--collect-submodules={program.module}")  # a package's __main__ among them
    return options


def _script_for(program: Program, folder: Path) -> str:
    if program.script is not None:
        return str(program.script / "__main__.py" if program.script.is_dir() else program.script)
    launcher = folder / program.launcher_name
    content = program.launcher_text.encode()
    if not launcher.exists() or launcher.read_bytes() != content:  # a newer date would mean a new analysis
        write_atomically(launcher, content)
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


def _run(command: list[str], environment: dict[str, str], log: TextIO, reporter: Reporter) -> tuple[int, list[str]]:
    """Return PyInstaller's exit status and its last lines."""
    last_lines: deque[str] = deque(maxlen=30)
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment
    )
    assert process.stdout is not None
    with process:
        try:
            for raw_line in process.stdout:
                line = raw_line.decode(errors="replace").rstrip()
                print(line, file=log, flush=True)
                last_lines.append(line)
                _pass_on(line, reporter)
        except KeyboardInterrupt:
            this_platform().interrupt(process)
            raise
    return process.returncode, list(last_lines)


def _pass_on(line: str, reporter: Reporter) -> None:
    ours = _OUR_LINE.match(line)
    if ours and ours[1] == "WARNING":
        reporter.warn(ours[2])
    elif ours:
        reporter.note(f"  {ours[2]}")
    for sign, stage in _STAGES.items():
        if f"INFO: {sign}" in line:
            reporter.note(f"  {stage}")


def _error_in(lines: list[str]) -> str:
    ours = "ERROR: freeze-ops: "
    for position, line in enumerate(lines):
        if line.startswith(ours):
            return "\n".join(lines[position:]).removeprefix(ours)
    said = [line for line in lines if not re.match(r"\d+ INFO: ", line)]
    return "\n  ".join(["PyInstaller failed:", *said[-10:]])
