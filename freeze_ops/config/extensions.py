"""The `extensions` setting: a project's own ops."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ..pack import fold_name
from . import values
from .tables import Parser, parse_table


@dataclass(frozen=True)
class Extension:
    """A project's own op, as declared. Paths are relative to the project."""

    name: str
    sources: tuple[str, ...]
    include_dirs: tuple[str, ...] = ()
    cflags: tuple[str, ...] = ()
    cuda_cflags: tuple[str, ...] = ()
    ldflags: tuple[str, ...] = ()
    is_python_module: bool = True


_PARSERS: dict[str, Parser] = {
    "sources": values.strings,
    "include-dirs": values.strings,
    "cflags": values.command,
    "cuda-cflags": values.command,
    "ldflags": values.command,
    "is-python-module": values.switch,
}


def parse_extensions(value: object) -> tuple[Extension, ...]:
    """Parse the tables under [tool.freeze-ops.extensions]."""
    if not isinstance(value, Mapping):
        raise ValueError("expected tables such as [tool.freeze-ops.extensions.my_op]")
    declared: dict[str, Extension] = {}
    for key, table in value.items():
        name = str(key).replace("-", "_")
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,99}", name) or fold_name(name) == "all":
            raise ValueError(f"{key!r} cannot name an op; use up to 100 ASCII letters, digits and _")
        if fold_name(name) in declared:
            raise ValueError(f"{key!r} is declared twice, since names ignore case and take - for _")
        fields = parse_table(table, _PARSERS, f"[tool.freeze-ops.extensions.{key}]")
        if not fields.get("sources"):
            raise ValueError(f"{key!r} has no sources")
        declared[fold_name(name)] = Extension(name, **fields)
    return tuple(declared.values())
