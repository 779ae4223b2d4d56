"""The only reader and writer of freeze-ops.trace.json."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..errors import PackError
from ..files import write_atomically
from ..pack import schema
from .model import Record

# Format 2 added `used`, and some fields to signatures and answers. All of them have defaults that mean
# what format 1 meant, so reading an old record is its whole migration.
FORMAT = 2
_REMEDY = "Restore it from version control, or run `freeze-ops trace --fresh` on the app."


def read_record(path: Path) -> Record:
    """Read a record. A project that has never been traced has an empty one."""
    try:
        content = schema.read_limited(path)
    except FileNotFoundError:
        return Record()
    except OSError as error:
        raise PackError(f"{path} cannot be read: {error.strerror}.\n{_REMEDY}") from None
    return schema.loads(Record, content, FORMAT, path, _REMEDY, before_decoding=_ungroup_modules)


def write_record(path: Path, record: Record) -> None:
    """Replace a record, unless the new one would be too large to read back."""
    content = schema.dumps(record, FORMAT, after_encoding=_group_modules)
    if len(content) > schema.MAX_BYTES:
        raise PackError(
            f"{path} would pass the limit of {schema.MAX_BYTES >> 20} MiB, and was left as it was.\n"
            "Move large inline sources into files."
        )
    write_atomically(path, content)


def _group_modules(document: dict[str, Any]) -> None:
    """Write the thousands of module names as a line for each package: "torch.nn: functional init"."""
    used = document.get("used", {})
    children: dict[str, list[str]] = {}
    for name in used.get("modules", ()):
        package, _, child = name.rpartition(".")
        children.setdefault(package, []).append(child)
    if children:
        top_level = children.pop("", [])
        used["modules"] = top_level + [f"{package}: {' '.join(children[package])}" for package in sorted(children)]


def _ungroup_modules(document: dict[str, Any]) -> None:
    try:
        names = []
        for line in document["used"]["modules"][:]:
            package, colon, children = line.partition(":")
            if colon:
                names += [f"{package}.{child}" for child in children.split()]
            else:
                names.append(line)
    except (KeyError, TypeError, AttributeError):  # it has none, or decoding will say what is wrong
        return
    if isinstance(document["used"]["modules"], list):
        document["used"]["modules"] = sorted(names)
