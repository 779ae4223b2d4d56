"""The only reader and writer of freeze-ops.trace.json."""

from __future__ import annotations

from pathlib import Path

from ..errors import PackError
from ..files import write_atomically
from ..pack import schema
from .model import Record

FORMAT = 1
_REMEDY = "Restore it from version control, or run `freeze-ops trace --fresh` on the app."


def read_record(path: Path) -> Record:
    """Read a record. A project that has never been traced has an empty one."""
    try:
        content = schema.read_limited(path)
    except FileNotFoundError:
        return Record()
    except OSError as error:
        raise PackError(f"{path} cannot be read: {error.strerror}.\n{_REMEDY}") from None
    return schema.loads(Record, content, FORMAT, path, _REMEDY)


def write_record(path: Path, record: Record) -> None:
    """Replace a record, unless the new one would be too large to read back."""
    content = schema.dumps(record, FORMAT)
    if len(content) > schema.MAX_BYTES:
        raise PackError(
            f"{path} would pass the limit of {schema.MAX_BYTES >> 20} MiB, and was left as it was.\n"
            "Move large inline sources into files."
        )
    write_atomically(path, content)
