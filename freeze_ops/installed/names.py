"""Checking that another library still has the names that we patch. This is also run as a probe, by its path.

A name is given as "module:Class.method(one, other)". The parameters, if any, must be among its own and in that order.
Several that are joined by | are alternatives.
"""

from __future__ import annotations

import functools
import importlib
import inspect
from collections.abc import Iterable


def missing_names(names: Iterable[str]) -> list[str]:
    """Import each name, and return those that are gone or have other parameters."""
    return [name for name in names if not any(map(_is_there, name.split(" | ")))]


def _is_there(name: str) -> bool:
    module, _, rest = name.partition(":")
    path, _, parameters = rest.removesuffix(")").partition("(")
    try:
        found = functools.reduce(getattr, path.split("."), importlib.import_module(module))
        if not parameters:
            return True
        assert callable(found)
        actual = list(inspect.signature(found).parameters)
    except Exception:  # importing another's code can raise anything
        return False
    wanted = parameters.split(", ")
    return [parameter for parameter in actual if parameter in wanted] == wanted


answer = missing_names
