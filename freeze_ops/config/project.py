"""A project's folder, and the files of ours that it holds."""

from __future__ import annotations

import codecs
import re
import sys
from pathlib import Path
from typing import Any

from ..errors import SettingsError
from ..pack import schema

PYPROJECT = "pyproject.toml"
TRACE_RECORD = "freeze-ops.trace.json"
LAST_PREBUILD = "build/freeze-ops.last.json"


def find_root(script: Path | None = None, start: Path | None = None) -> Path:
    """The nearest folder with a pyproject.toml or a trace record: above the script, else above `start`.

    Failing that it is the script's folder if a pack was prebuilt there, and otherwise `start`.
    """
    start = (start or Path.cwd()).resolve()
    origins = [script.resolve().parent, start] if script else [start]
    for origin in origins:
        for folder in (origin, *origin.parents):
            if (folder / PYPROJECT).is_file() or (folder / TRACE_RECORD).is_file():
                return folder
    return next((folder for folder in origins if (folder / LAST_PREBUILD).is_file()), start)


def root_candidates(script: Path) -> list[Path]:
    """Every file whose appearance could change what `find_root` says."""
    origins = (script.resolve().parent, Path.cwd().resolve())
    folders = {folder for origin in origins for folder in (origin, *origin.parents)}
    return [folder / name for folder in sorted(folders) for name in (PYPROJECT, TRACE_RECORD, LAST_PREBUILD)]


def read_text(path: Path) -> str:
    """A file that a person saved, in whatever way their editor does."""
    try:
        raw = schema.read_limited(path)
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}.") from None
    if len(raw) > schema.MAX_BYTES:
        raise SettingsError(f"{path} is larger than the limit of {schema.MAX_BYTES >> 20} MiB.")
    is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return raw.decode("utf-16" if is_utf16 else "utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise SettingsError(f"{path}, line {line}, is not UTF-8.\nSave the file as UTF-8.") from None


def read_pyproject(root: Path) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    path = root / PYPROJECT
    if not path.is_file():
        return {}
    text = read_text(path)
    try:
        # As text, because 2.30 is a glibc version and 2.3 is another.
        document: dict[str, Any] = tomllib.loads(text, parse_float=str)
    except (ValueError, RecursionError) as error:
        # Escaped, which shows up a no-break space or a curly quote.
        number = re.search(r"at line (\d+)", str(error))
        shown = "\n  " + ascii(text.split("\n")[int(number[1]) - 1][:200]) if number else ""
        raise SettingsError(f"{path} is not valid TOML: {error}.{shown}") from None
    return document


def mentions_us(root: Path) -> bool:
    """Whether a pyproject.toml could hold settings of ours, even if it cannot be parsed."""
    path = root / PYPROJECT
    return path.is_file() and bool(re.search(rb"(?i)freeze[-_]?op", schema.read_limited(path).replace(b"\0", b"")))
