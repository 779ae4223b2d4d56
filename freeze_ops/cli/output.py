"""Progress, warnings and tables."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ..reporter import Reporter

if TYPE_CHECKING:
    from rich.progress import Progress

    from ..prebuild.build import Built


class Terminal(Reporter):
    """A progress bar on a terminal, and a line for each step in a log."""

    _bar: Progress | None = None

    def __enter__(self) -> Terminal:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def note(self, message: str) -> None:
        print(message, file=sys.stderr, flush=True)

    def warn(self, message: str) -> None:
        self.note(f"warning: {message}")

    def progress(self, done: int, total: int, label: str) -> None:
        if not sys.stderr.isatty():
            super().progress(done, total, label)
            return
        if done == 0:
            from rich import console, progress

            self.__exit__()
            columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
            text = progress.TextColumn("{task.description}", markup=False)
            self._bar = progress.Progress(*columns, text, console=console.Console(stderr=True), transient=True)
            self._bar.add_task(label, total=total)
            self._bar.start()
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=done, description=label)
        if done == total:
            self.__exit__()


def print_built(built: Built) -> None:
    for line in built.summary():
        print(line)
    for name, reason in built.left_out.items():
        print(f"left out {name}: {reason}".replace("\n", "\n    "))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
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
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.2f} MB"
