"""Running a bundle as on a machine with no toolchain, no Python and no home."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..installed import SYSTEM_FOLDERS
from ..reporter import Reporter
from ..runtime import REPORT_VARIABLE
from ..toolchain import this_platform
from .bubblewrap import NOWHERE, Mount, driver_files, find_bubblewrap, isolation_options
from .emulation import emulation_prefix
from .job import Ending, Job, Service
from .mirror import open_shelter
from .program import ResolvedRun
from .running import run_job
from .scope import Access, Scope, frozen_scope, input_paths, outside_of
from .shelter import Shelter
from .streams import Capture
from .variables import shared_variables
from .written import collect_written

# In bubblewrap the bundle is in this folder, since no customer has it where it was built.
_INSTALLED = Path("/opt/verified-app")


class Report(NamedTuple):
    """A line that a bundle's runtime sent as it ran."""

    status: str
    subject: str
    detail: str


class FrozenResult(NamedTuple):
    ending: Ending
    reports: list[Report]
    # What the real paths had in front of them as the app saw them, or "".
    prefix: str
    # Where the app found its bundle.
    bundle: Path


def why_no_sandbox() -> str:
    """Return why bundles cannot be isolated on this machine, and what to do about it, or "" if they can."""
    if not this_platform().uses_elf:
        return "there is one only on Linux. Try the bundle on a clean machine"
    if find_bubblewrap() is None:
        return "bubblewrap is not usable here. Install it, and allow user namespaces"
    return ""


class Sandbox:
    def __init__(self, executable: Path, bundle: Path, project: Path, qemu_model: str = "") -> None:
        """`bundle` is the app's folder, or for a onefile app the file. `qemu_model` is a CPU to emulate."""
        self.executable = executable
        self._bundle = bundle
        self._project = project
        self._qemu_model = qemu_model
        self._bubblewrap = find_bubblewrap()
        self._system_files: list[Path] = []

    def provide(self, names: Iterable[str]) -> None:
        """Let the app read those of these files that are the system's, which its users are told that it needs."""
        for name in map(os.path.normpath, names):
            if name.startswith(SYSTEM_FOLDERS) and os.path.exists(name):
                self._system_files.append(Path(name))

    @property
    def is_isolated(self) -> bool:
        return self._bubblewrap is not None

    @property
    def description(self) -> str:
        if self.is_isolated:
            words = "in bubblewrap, with only the bundle, glibc and zlib"
            words += "".join(f", and {path}" for path in self._system_files)
        elif this_platform().uses_elf:
            words = "in a scrubbed environment, since bubblewrap is not usable; the system's libraries are in reach"
        else:
            words = "in a scrubbed environment; the system's libraries are in reach"
        if self._qemu_model:
            words += f", on qemu's {self._qemu_model}"
        return words

    def run(
        self, resolved: ResolvedRun, capture: Capture, written: Path, reporter: Reporter, service: Service | None = None
    ) -> FrozenResult:
        """Do a run with the bundle, and move what it wrote into a new folder."""
        inputs = input_paths(resolved)
        with tempfile.TemporaryDirectory(prefix="freeze-ops-frozen-") as name, contextlib.ExitStack() as stack:
            scratch = Path(name).resolve()
            own = scratch / "app"  # all that the app may really write
            (own / "tmp").mkdir(parents=True)
            (own / "report").touch()

            shelter = stack.enter_context(open_shelter(self._scope(resolved, inputs, scratch), scratch))
            if self.is_isolated:
                bundle = _INSTALLED / self._bundle.name
                job = stack.enter_context(self._isolated_job(resolved, inputs, shelter, own))
            else:
                bundle = shelter.path_inside(self._bundle)
                job = self._scrubbed_job(resolved, shelter, own)
            if self._qemu_model:
                job = job._replace(command=[*emulation_prefix(self.executable), *job.command])
            if service is not None:
                job = job._replace(service=service._replace(is_sandboxed=self.is_isolated))

            ending = run_job(shelter.enclose(job._replace(capture=capture), in_place=not self.is_isolated), reporter)
            collect_written(resolved, shelter, written)
            prefix = "" if self.is_isolated else shelter.prefix
            return FrozenResult(ending, _read_reports(own / "report"), prefix, bundle)

    def _scope(self, resolved: ResolvedRun, inputs: list[Path], scratch: Path) -> Scope:
        scope = frozen_scope(resolved, inputs)
        if not self.is_isolated:  # so it can reach these too
            scope.force([self._bundle], Access.SHELTERED)
            for folder in (self._project.resolve(), Path.home().resolve()):
                if scope.access_to(folder) is Access.REAL:
                    scope.add([folder], Access.PERSONAL)
            scope.add([scratch], Access.REAL)
        return scope

    @contextlib.contextmanager
    def _isolated_job(self, resolved: ResolvedRun, inputs: list[Path], shelter: Shelter, own: Path) -> Iterator[Job]:
        folder = resolved.folder.resolve()
        mounts = [Mount(self._bundle, _INSTALLED / self._bundle.name), Mount(own, own, is_writable=True)]
        mounts += [Mount(path.resolve(), path) for path in self._system_files]
        for path in (folder, *outside_of(folder, inputs)):
            mounts.append(Mount(shelter.view_of(path.resolve()), path, is_writable=True))
        if shelter.prefix:  # the copy's links lead into the copy
            mounts.append(Mount(Path(shelter.prefix), Path(shelter.prefix), is_writable=True))
        # The run's variables are for the app, and not for the tools that start it.
        variables = {**dict(resolved.run.env), REPORT_VARIABLE: str(own / "report")}
        options = isolation_options(mounts, folder, variables, own.parent)

        executable = _INSTALLED / self.executable.relative_to(self._bundle.parent)
        # In a file, since any user of the machine can read a command line.
        with tempfile.TemporaryFile() as file:
            file.write(b"".join(os.fsencode(option) + b"\0" for option in options))
            file.seek(0)
            command = [str(self._bubblewrap), "--args", str(file.fileno()), "--", str(executable), *resolved.arguments]
            environment = self._environment(own, NOWHERE)
            yield Job(command, own, environment, resolved.run.timeout, descriptors=[file.fileno()])

    def _scrubbed_job(self, resolved: ResolvedRun, shelter: Shelter, own: Path) -> Job:
        environment = self._environment(own, str(own / "nowhere"))
        for name, value in resolved.run.env:
            environment[name] = shelter.word_inside(value)
        environment[REPORT_VARIABLE] = str(own / "report")
        command = list(map(shelter.word_inside, [str(self.executable), *resolved.arguments]))
        return Job(command, resolved.folder, environment, resolved.run.timeout)

    def _environment(self, own: Path, nowhere: str) -> dict[str, str]:
        environment = shared_variables()
        environment |= dict.fromkeys(("HOME", "USERPROFILE", "PATH"), nowhere)
        environment |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(own / "tmp"))
        drivers = driver_files()
        if drivers:
            environment["LD_LIBRARY_PATH"] = str(drivers[0].parent)
        if self._qemu_model:
            environment["QEMU_CPU"] = self._qemu_model
        return environment


def _read_reports(path: Path) -> list[Report]:
    with open(path, "rb") as report:
        lines = dict.fromkeys(line for line in report if line.endswith(b"\n"))
    return [Report(*json.loads(line)) for line in lines]
