"""What the last `freeze-ops prebuild` was asked for, which the freeze that follows it honours."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..errors import PackError
from ..pack import schema
from .project import LAST_PREBUILD

FORMAT = 1


@dataclass(frozen=True)
class Flag:
    key: str
    value: str
    file_said: str


@dataclass(frozen=True)
class LastPrebuild:
    ops: tuple[str, ...] = ()
    flags: tuple[Flag, ...] = ()

    def flags_that_stand(self, table: Mapping[str, object]) -> dict[str, object]:
        """A setting that was edited after the prebuild is the newer wish."""
        return {flag.key: flag.value for flag in self.flags if repr(table.get(flag.key)) == flag.file_said}


def read_last_prebuild(root: Path) -> LastPrebuild:
    path = root / LAST_PREBUILD
    remedy = "Delete it, or run `freeze-ops prebuild` again."
    try:
        return schema.loads(LastPrebuild, schema.read_limited(path), FORMAT, path, remedy)
    except (FileNotFoundError, NotADirectoryError):
        return LastPrebuild()
    except OSError as error:
        raise PackError(f"{path} cannot be read: {error.strerror}.\n{remedy}") from None


def dump_last_prebuild(ops: tuple[str, ...], flags: Mapping[str, str], table: Mapping[str, object]) -> bytes:
    kept = tuple(Flag(key, value, repr(table.get(key))) for key, value in flags.items())
    return schema.dumps(LastPrebuild(ops, kept), FORMAT)
