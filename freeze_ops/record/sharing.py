"""Storing once what several runs share.

Evidence, as JSON, is a set of *facts*: each is one item of a list, or one flag, with the keys that lead to it.
The facts that exactly the same runs have are stored together, as one *part*.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

Document = dict[str, Any]


def split_into_parts(documents: Sequence[Document]) -> dict[tuple[int, ...], Document]:
    """Return the parts of these documents, each under the positions of those that have it."""
    owners: dict[tuple[tuple[str, ...], str], list[int]] = {}
    for position, document in enumerate(documents):
        for fact in _facts_of(document, ()):
            owners.setdefault(fact, []).append(position)
    parts: dict[tuple[int, ...], Document] = {}
    for (keys, value), positions in owners.items():
        _add_fact(parts.setdefault(tuple(positions), {}), keys, json.loads(value))
    return parts


def _facts_of(document: Document, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield each fact as its keys and its value's text. An item comes as a list of one."""
    for key, value in document.items():
        if isinstance(value, dict):
            yield from _facts_of(value, (*keys, key))
        elif isinstance(value, list):
            for item in value:
                yield (*keys, key), json.dumps([item])
        else:
            yield (*keys, key), json.dumps(value)


def _add_fact(document: Document, keys: tuple[str, ...], value: object) -> None:
    for key in keys[:-1]:
        document = document.setdefault(key, {})
    if isinstance(value, list):
        document.setdefault(keys[-1], []).extend(value)
    else:
        document[keys[-1]] = value
