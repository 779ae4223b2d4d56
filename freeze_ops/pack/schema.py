"""Frozen dataclasses to and from JSON, with every value checked against its annotation.

A field's key in the file is its name, or its metadata's "key". A class with `to_json` and `from_json`
is instead an object of strings.
"""

from __future__ import annotations

import dataclasses
import functools
import json
import os
import stat
import types
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from ..errors import PackError

T = TypeVar("T")

MAX_BYTES = 16 * 1024 * 1024


def dumps(value: Any, version: int) -> bytes:
    """Return the content of a file that holds a dataclass, or plain JSON data, and its format's number."""
    return (json.dumps({"format": version, **encode(value)}, indent=2) + "\n").encode()


def loads(
    kind: type[T],
    content: bytes,
    version: int,
    source: object,
    remedy: str,
    interpret: Callable[[dict[str, Any], int], T] | None = None,
) -> T:
    """Parse what `dumps` wrote, or raise a PackError that names `source` and ends with `remedy`.

    Where the file's layout is not simply the dataclass's, `interpret` is given the document and its format's number.
    """
    if len(content) > MAX_BYTES:
        raise PackError(f"{source} is larger than the limit of {MAX_BYTES >> 20} MiB.\n{remedy}")
    try:
        document = json.loads(content)  # given bytes, json takes a BOM and UTF-16
        found = _pop_format(document)
        if found > version:
            raise PackError(
                f"{source} has format {found}, and this freeze-ops reads formats up to {version}.\nUpgrade freeze-ops."
            )
        if interpret is not None:
            return interpret(document, found)
        return decode(kind, document)
    except (ValueError, RecursionError) as error:
        raise PackError(f"{source} is malformed: {error}.\n{remedy}") from None


def read_limited(path: Path) -> bytes:
    """Return a file's bytes, but only enough of an oversized one to tell that it is."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise OSError(0, "it is not a regular file")
    with open(path, "rb") as file:
        return file.read(MAX_BYTES + 1)


def encode(value: Any) -> Any:
    """Return plain JSON data. A field at its default is left out, so a default is part of the format."""
    if isinstance(value, tuple):
        return [encode(item) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    if hasattr(value, "to_json"):
        return value.to_json()
    encoded = {}
    for field in dataclasses.fields(value):
        item = getattr(value, field.name)
        if item != field.default:
            encoded[_key_of(field)] = encode(item)
    return encoded


def decode(kind: type[T], data: object) -> T:
    """Undo `encode`. Raise ValueError, naming the place of the first wrong value."""
    return typing.cast(T, _decode(kind, data, where=""))


def _pop_format(document: object) -> int:
    if isinstance(document, dict):
        number = document.pop("format", None)
        if type(number) is int and number >= 1:
            return number
    raise ValueError("it has no format number")


def _decode(kind: Any, data: object, where: str) -> object:
    origin = typing.get_origin(kind)
    if origin is types.UnionType:  # only ever `X | None`
        if data is None:
            return None
        return _decode(typing.get_args(kind)[0], data, where)
    if origin is tuple:
        return _decode_list(typing.get_args(kind)[0], data, where)
    if dataclasses.is_dataclass(kind):
        return _decode_object(kind, data, where)
    if type(data) is not kind:
        raise ValueError(f"{where} must be of type {kind.__name__}")
    if isinstance(data, str) and "\0" in data:
        raise ValueError(f"{where} holds a NUL character")
    return data


def _decode_list(item_kind: Any, data: object, where: str) -> tuple[object, ...]:
    if not isinstance(data, list):
        raise ValueError(f"{where} must be a list")
    items = []
    for index, item in enumerate(data):
        items.append(_decode(item_kind, item, f"{where}[{index}]"))
    return tuple(items)


def _decode_object(kind: Any, data: object, where: str) -> object:
    if not isinstance(data, dict):
        raise ValueError(f"{where} must be an object")
    prefix = f"{where}." if where else ""
    if hasattr(kind, "from_json"):
        for key, item in data.items():
            _decode(str, item, prefix + key[:80])
        return kind.from_json(dict(data))

    fields = _fields_by_key(kind)
    for key in data:
        if key not in fields:
            raise ValueError(f"{prefix}{key[:80]} is not a known field")
    arguments = {}
    for key, (field, annotation) in fields.items():
        if key in data:
            arguments[field.name] = _decode(annotation, data[key], prefix + key)
        elif field.default is dataclasses.MISSING:
            raise ValueError(f"{prefix}{key} is missing")
    return kind(**arguments)


@functools.cache
def _fields_by_key(kind: type) -> dict[str, tuple[dataclasses.Field[Any], Any]]:
    """Return each field of a dataclass with its type, by its key in the file."""
    annotations = typing.get_type_hints(kind)
    fields = {}
    for field in dataclasses.fields(kind):
        fields[_key_of(field)] = (field, annotations[field.name])
    return fields


def _key_of(field: dataclasses.Field[Any]) -> str:
    return str(field.metadata.get("key", field.name))
