"""What each means of confining a run offers."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ..job import Job
from ..scope import Scope


class Means:
    """One run's confinement. This base class does nothing, and the run is in place.

    A means *watches* a job that has an observer. It *shelters* the author's files, by sending the writes that the
    Scope allows to a layer and refusing the rest. It *hides* what the Scope says is not there.
    """

    # For a verdict, as in "confined by namespaces".
    name = ""
    # What of this machine a frozen run can still see, if anything.
    blind_spot = ""
    how_to_allow = ""

    def __init__(self, scope: Scope | None, folder: Path) -> None:
        """With no scope it only watches. `folder` is an empty one for the layer."""
        self.scope = scope
        self._folder = folder
        self._cleanups = contextlib.ExitStack()

    def prepare(self) -> str:
        """Get ready, and try that out. Return the system's refusal, or "" if all is well."""
        return ""

    def enclose(self, job: Job) -> Job:
        """Return a job that does the same inside."""
        return job

    def path_of_bundle(self, bundle: Path) -> Path:
        """Return where a frozen run finds its bundle."""
        return bundle

    def written(self) -> dict[Path, Path]:
        """Return the files and links that the run made or changed, each with where its new content is."""
        return {}

    def close(self) -> None:
        self._cleanups.close()

    def _started_by(self, script: Path, job: Job, plan: Mapping[str, object]) -> Job:
        """Return a job in which a script of ours carries out a plan, and then becomes the job's process."""
        # In a file with no name, since it has the run's variables and any user can read a command line.
        file = self._cleanups.enter_context(tempfile.TemporaryFile("w", dir=self._folder))  # noqa: SIM115
        whole = {"command": list(job.command), "folder": str(job.folder), "environment": dict(job.environment), **plan}
        json.dump(whole, file)
        file.flush()
        command = [sys.executable, "-I", "-S", str(script), str(file.fileno())]
        return job._replace(command=command, environment=os.environ, descriptors=[*job.descriptors, file.fileno()])


def complaint_of(job: Job) -> str:
    """Do a short job, and return its last words if it fails, or else ""."""
    result = subprocess.run(
        job.command, env=job.environment, pass_fds=job.descriptors, stdin=subprocess.DEVNULL, capture_output=True
    )
    lines = result.stderr.decode(errors="replace").splitlines() or [f"exit status {result.returncode}"]
    return lines[-1] if result.returncode else ""
