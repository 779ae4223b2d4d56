"""Frozen dataclasses to and from JSON, with every value checked against its annotation."""

from __future__ import annotations

import dataclasses
import functools
import json
import os
import stat
import types
import typing
from pathlib import Path
from typing import Any, TypeVar

from ..errors import PackError

T = TypeVar("T")

MAX_BYTES = 16 * 1024 * 1024


def encode(value: Any) -> Any:
    """Plain JSON data. A field at its default is left out, so a default is part of the format."""
    if dataclasses.is_dataclass(value):
        pairs = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {field.name: encode(item) for field, item in pairs if item != field.default}
    if isinstance(value, tuple):
        return [encode(item) for item in value]
    return value


def decode(kind: type[T], data: object, where: str = "") -> T:
    """The inverse of `encode`. Raises ValueError, naming the place of the first wrong value."""
    return typing.cast(T, _decode(kind, data, where))


def dumps(value: Any, version: int) -> bytes:
    return (json.dumps({"format": version, **encode(value)}, indent=2) + "\n").encode()


def loads(kind: type[T], raw: bytes, version: int, source: object, remedy: str) -> T:
    """Read a versioned document, or raise a PackError that ends with `remedy`."""
    if len(raw) > MAX_BYTES:
        raise PackError(f"{source} is larger than the limit of {MAX_BYTES >> 20} MiB.\n{remedy}")
    try:
        data = json.loads(raw)  # given bytes, json takes a BOM and UTF-16
        found = data.pop("format", None) if isinstance(data, dict) else None
        if type(found) is not int or found < 1:
            raise ValueError("it has no format number")
        if found > version:
            raise PackError(
                f"{source} has format {found}, and this freeze-ops reads formats up to {version}.\nUpgrade freeze-ops."
            )
        return decode(kind, data)
    except (ValueError, RecursionError) as error:
        raise PackError(f"{source} is malformed: {error}.\n{remedy}") from None


def read_limited(path: Path) -> bytes:
    """A file's bytes, but only enough of an oversized one to tell that it is."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise OSError(0, "it is not a regular file")
    with open(path, "rb") as file:
        return file.read(MAX_BYTES + 1)


@functools.cache
def _annotations(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _decode(kind: Any, data: object, where: str) -> object:
    origin = typing.get_origin(kind)
    if origin is types.UnionType:  # only ever `X | None`
        return None if data is None else _decode(typing.get_args(kind)[0], data, where)
    if origin is tuple:
        if not isinstance(data, list):
            raise ValueError(f"{where} must be a list")
        item_kind = typing.get_args(kind)[0]
        return tuple(_decode(item_kind, item, f"{where}[{index}]") for index, item in enumerate(data))
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return _decode_object(kind, data, where)
    if type(data) is not kind:
        raise ValueError(f"{where} must be of type {kind.__name__}")
    if isinstance(data, str) and "\0" in data:
        raise ValueError(f"{where} holds a NUL character")
    return data


def _decode_object(kind: type, data: object, where: str) -> object:
    if not isinstance(data, dict):
        raise ValueError(f"{where} must be an object")
    prefix = f"{where}." if where else ""
    annotations = _annotations(kind)
    for key in data:
        if key not in annotations:
            raise ValueError(f"{prefix}{key[:80]} is not a known field")
    for field in dataclasses.fields(kind):
        if field.default is dataclasses.MISSING and field.name not in data:
            raise ValueError(f"{prefix}{field.name} is missing")
    return kind(**{key: _decode(annotations[key], item, prefix + key) for key, item in data.items()})
