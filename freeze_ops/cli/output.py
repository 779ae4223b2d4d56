"""Progress, warnings and tables."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..reporter import Reporter

if TYPE_CHECKING:
    from rich.progress import Progress

    from ..prebuild import BuiltPack
    from ..proof import Finding


class Terminal(Reporter):
    """Reports on standard error: with a progress bar on a terminal, and with a line for each step in a log."""

    _bar: Progress | None = None
    _warned: tuple[str, ...] = ()

    def __enter__(self) -> Terminal:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_bar()

    def note(self, message: str) -> None:
        print(message, file=sys.stderr, flush=True)

    def warn(self, message: str) -> None:
        if message not in self._warned:  # the steps of a build may each find the same
            self.note(f"warning: {message}")
        self._warned = (*self._warned, message)

    def progress(self, done: int, total: int, label: str) -> None:
        if not sys.stderr.isatty():
            super().progress(done, total, label)
            return
        if done == 0:
            self._start_bar(total, label)
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=done, description=label)
        if done == total:
            self._stop_bar()

    def _start_bar(self, total: int, label: str) -> None:
        from rich import console, progress

        self._stop_bar()
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=console.Console(stderr=True),
            transient=True,
        )
        self._bar.add_task(label, total=total)
        self._bar.start()

    def _stop_bar(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None


def print_pack(pack: BuiltPack) -> None:
    """Print the ops that a pack has, and those that were left out."""
    for line in pack.summary():
        print(line)
    for name, reason in pack.left_out.items():
        print(f"left out {name}: {reason}".replace("\n", "\n    "))


def print_finding(finding: Finding) -> None:
    print(f"{finding.status:8}{finding.subject}: {finding.detail}".replace("\n", "\n        "), flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print columns that fit the terminal. In a file or a pipe each row is one line."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*header, box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console(width=None if sys.stdout.isatty() else 1000)
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip())


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.2f} MB"


def shown(path: Path) -> Path:
    """Return a path from the current folder, if it is under that."""
    if path.is_relative_to(os.getcwd()):
        return path.relative_to(os.getcwd())
    return path
