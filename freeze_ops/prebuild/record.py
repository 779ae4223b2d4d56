"""The trace record: its only reader and writer. docs/formats.md describes the fields."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..errors import PackError
from ..pack import schema
from ..pack.model import Failure, Habits, Signature, check_inside, check_name
from .files import write_atomically

FORMAT = 1
_REMEDY = "Restore it from version control, or run `freeze-ops trace --fresh` on the app."


@dataclass(frozen=True)
class GeneratedFile:
    path: str
    lines: tuple[str, ...]

    def __post_init__(self) -> None:
        check_inside(self.path)


@dataclass(frozen=True)
class TracedLoad:
    """One call to torch's loader. Paths start with a reference such as {project}; see references.py."""

    name: str
    package: str
    sources: tuple[str, ...]
    # For each source, its place in the signature.
    places: tuple[str, ...]
    signature: Signature
    includes: tuple[str, ...] = ()
    cflags: tuple[str, ...] = ()
    cuda_cflags: tuple[str, ...] = ()
    ldflags: tuple[str, ...] = ()
    generated: tuple[GeneratedFile, ...] = ()
    is_python_module: bool = True
    is_standalone: bool = False
    failure: Failure | None = None

    def __post_init__(self) -> None:
        check_name(self.name)
        if len(self.places) != len(self.sources) or not {s.place for s in self.signature.sources} <= set(self.places):
            raise ValueError(f"the sources and places of {self.name} do not correspond")

    @property
    def identity(self) -> tuple[str, str, bool, bool]:
        return self.name, repr(self.signature), self.is_python_module, self.is_standalone


@dataclass(frozen=True)
class NeededFile:
    """A file that a package looks at before it calls the loader, and where a bundle must have it."""

    source: str
    place: str
    # Otherwise only its name matters, and the bundle gets an empty file.
    is_read: bool = False

    def __post_init__(self) -> None:
        check_inside(self.place)


@dataclass(frozen=True)
class Record:
    # Ops asked of DeepSpeed or of freeze_ops.load, by the names that `ops` takes.
    ops: tuple[str, ...] = ()
    loads: tuple[TracedLoad, ...] = ()
    files: tuple[NeededFile, ...] = ()
    habits: tuple[Habits, ...] = ()
    uses_triton: bool = False
    uses_torch_compile: bool = False


def read_record(path: Path) -> Record:
    try:
        return schema.loads(Record, schema.read_limited(path), FORMAT, path, _REMEDY)
    except FileNotFoundError:
        return Record()
    except OSError as error:
        raise PackError(f"{path} cannot be read: {error.strerror}.\n{_REMEDY}") from None


def write_record(path: Path, record: Record) -> None:
    content = schema.dumps(record, FORMAT)
    if len(content) > schema.MAX_BYTES:
        raise PackError(
            f"{path} would pass the limit of {schema.MAX_BYTES >> 20} MiB, and was left as it was.\n"
            "Move large inline sources into files."
        )
    write_atomically(path, content)


def merge(records: Iterable[Record]) -> Record:
    """Everything in any of them, in a fixed order. Where two have the same load, the later one holds."""
    records = list(records)
    loads = {load.identity: load for record in records for load in record.loads}
    every_file = (file for record in records for file in record.files)
    files = {file.place: file for file in sorted(every_file, key=lambda file: file.is_read)}
    habits: dict[str, Habits] = {}
    for new in (each for record in records for each in record.habits):
        old = habits.get(new.package, new)
        answers = {answer.question: answer for answer in (*old.answers, *new.answers)}
        habits[new.package] = Habits(
            package=new.package,
            folders=tuple(sorted({*old.folders, *new.folders})),
            answers=tuple(answers[question] for question in sorted(answers)),
            finds_toolkit=old.finds_toolkit or new.finds_toolkit,
        )
    return Record(
        ops=tuple(sorted({name for record in records for name in record.ops})),
        loads=tuple(loads[identity] for identity in sorted(loads)),
        files=tuple(files[place] for place in sorted(files)),
        habits=tuple(habits[package] for package in sorted(habits)),
        uses_triton=any(record.uses_triton for record in records),
        uses_torch_compile=any(record.uses_torch_compile for record in records),
    )
