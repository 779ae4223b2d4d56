"""Naming many things in one message."""

from __future__ import annotations


def some_of(items: list[str], most: int = 8) -> str:
    if len(items) > most:
        return f"{', '.join(items[:most])} and {len(items) - most} more"
    return ", ".join(items)
