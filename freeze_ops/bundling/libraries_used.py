"""What the traced runs did with the environment's native libraries."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from ..installed import environment_prefixes
from ..record import CALLS, Record, Usage
from ..toolchain import this_platform
from .locator import Locator


class LibrariesUsed:
    def __init__(self, root: Path, record: Record, used: Usage, locator: Locator) -> None:
        self._prefixes = environment_prefixes(root)
        self._locator = locator
        runs = [run for run in record.runs if run.may_be_from(this_platform().system)]
        # Unless every trace saw them, nothing shows that a library is unused.
        self.are_calls_known = bool(runs) and all(CALLS in run.watched for run in runs)
        self.has_gpu_run = any(run.had_gpu for run in runs)
        # Each as it was opened, and as the file that a link leads to.
        self.called = self._paths_of(used.called)
        self.idle = self._paths_of(used.idle) - self.called
        # The other files that the runs read, opened or started.
        self.files = self._paths_of([*used.read, *used.libraries, *used.zip_files, *used.environment]) - self.idle

    def was_called(self, path: Path) -> bool:
        return os.path.realpath(path) in self.called

    def was_idle(self, path: Path) -> bool:
        return os.path.realpath(path) in self.idle

    def _paths_of(self, places: Iterable[str]) -> set[str]:
        paths = set()
        for place in places:
            for path in (*self._locator.paths(place), *(prefix / place for prefix in self._prefixes)):
                if path.is_file():
                    paths.update([str(path), os.path.realpath(path)])
        return paths
