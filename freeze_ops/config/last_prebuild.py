"""What the last `freeze-ops prebuild` was asked for, which the freeze that follows it honours."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..errors import PackError
from ..files import write_atomically
from ..pack import schema
from . import values
from .project import LAST_PREBUILD
from .pyproject import read_our_table
from .settings import SETTINGS, Settings

FORMAT = 1
_REMEDY = "Delete it, or run `freeze-ops prebuild` again."


@dataclass(frozen=True)
class RememberedFlag:
    key: str
    value: str
    # The repr of this setting in pyproject.toml at the time.
    file_said: str


@dataclass(frozen=True)
class LastPrebuild:
    ops: tuple[str, ...] = ()
    flags: tuple[RememberedFlag, ...] = ()

    def flags_that_stand(self, table: Mapping[str, object]) -> dict[str, object]:
        """Return the flags, except those whose setting was edited afterwards, which is the newer wish."""
        standing: dict[str, object] = {}
        for flag in self.flags:
            if repr(table.get(flag.key)) == flag.file_said:
                standing[flag.key] = flag.value
        return standing


def read_last_prebuild(root: Path) -> LastPrebuild:
    """Read the project's last prebuild, which is empty if there has been none."""
    path = root / LAST_PREBUILD
    try:
        content = schema.read_limited(path)
    except (FileNotFoundError, NotADirectoryError):
        return LastPrebuild()
    except OSError as error:
        raise PackError(f"{path} cannot be read: {error.strerror}.\n{_REMEDY}") from None
    return schema.loads(LastPrebuild, content, FORMAT, path, _REMEDY)


def write_last_prebuild(settings: Settings, ops: list[str], flags: Mapping[str, object]) -> None:
    """Remember a prebuild's ops, and those of its flags that the table of settings marks as remembered."""
    table = read_our_table(settings.folder)
    remembered = []
    for key, setting in SETTINGS.items():
        if setting.is_remembered and key in flags:
            remembered.append(RememberedFlag(key, _as_text(settings, key, flags[key]), repr(table.get(key))))
    content = schema.dumps(LastPrebuild(tuple(ops), tuple(remembered)), FORMAT)
    path = settings.root / LAST_PREBUILD
    if not path.is_file() or path.read_bytes() != content:
        write_atomically(path, content)


def _as_text(settings: Settings, key: str, given: object) -> str:
    if not SETTINGS[key].is_path:
        return ",".join(values.words(given))
    path: Path = getattr(settings, key.replace("-", "_"))
    if path.is_relative_to(settings.folder):  # the project may be moved
        return str(path.relative_to(settings.folder))
    return str(path)
