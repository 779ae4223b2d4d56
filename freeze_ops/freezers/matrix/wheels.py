"""Building one combination's wheel, and loading it before it counts."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ...cache import Cache, locked
from ...config import Settings
from ...errors import BuildError, SettingsError
from ...reporter import Reporter
from ...runtime import REPORT_VARIABLE
from ..wheel import WheelName, put_wheel
from .combinations import Combination, version_for
from .environment import Environment
from .requirements import project_requirements

# The wheel's .pth file starts its own copy of the runtime, as it would once installed.
_LOAD_EVERY_OP = """
import importlib, site, sys
site.addsitedir(sys.argv[1])
importlib.import_module(sys.argv[2] + ".runtime.verify.selfcheck").check_every_op("")
"""
# With no current folder in sys.path, where the project's files could hide a package.
_RUN_FREEZE_OPS = "import sys; del sys.path[0]; from freeze_ops.cli import main; sys.exit(main())"


class Matrix:
    """`flags` are those of `freeze-ops wheel` that every combination gets."""

    def __init__(self, settings: Settings, name: WheelName, flags: Sequence[str], indexes: Sequence[str]) -> None:
        if settings.prebuilt:
            raise SettingsError("a prebuilt pack is for one Python and one torch.\nUnset prebuilt to build a matrix.")
        self._name = name
        self._flags = flags
        self._requirements, own_indexes = project_requirements(settings)
        self._indexes = [*indexes, *own_indexes]

    def build(self, combination: Combination, folder: Path, reporter: Reporter) -> Path:
        """Put a combination's wheel into a folder and return its path, or raise BuildError."""
        environment = Environment(combination, self._requirements, self._indexes)
        with locked(Cache().folder / "locks" / environment.folder.name), tempfile.TemporaryDirectory() as scratch:
            reporter.note(f"{combination}: preparing its environment")
            environment.prepare()
            reporter.note(f"{combination}: building")
            version = version_for(self._name.version, combination.torch)
            naming = [f"--out={scratch}", f"--name={self._name.name}", f"--version={version}"]
            printed = environment.python("-c", _RUN_FREEZE_OPS, "wheel", *naming, *self._flags)
            for line in printed.splitlines():
                if line.startswith(("warning: ", "left out")):
                    reporter.note(f"{combination}: {line}")
            (wheel,) = Path(scratch).glob("*.whl")
            self._check_that_it_loads(environment, wheel, reporter)
            put_wheel(folder / wheel.name, wheel.read_bytes())
        return folder / wheel.name

    def _check_that_it_loads(self, environment: Environment, wheel: Path, reporter: Reporter) -> None:
        installed, report = wheel.with_name("installed"), wheel.with_name("report")
        environment.install("--no-deps", f"--target={installed}", str(wheel))
        report.touch()
        variables = {REPORT_VARIABLE: str(report), "PATH": str(wheel.with_name("nowhere")), "FREEZE_OPS_STRICT": "1"}
        environment.python("-I", "-c", _LOAD_EVERY_OP, str(installed), self._name.package, **variables)
        for line in report.read_bytes().splitlines():
            status, op, detail = json.loads(line)
            if status == "failed":
                raise BuildError(f"it was built, and {op} does not load: {detail}")
            if status == "skipped":
                reporter.warn(f"{op} in {wheel.name} was not loaded on this machine: {detail}")
