"""Finding the traced graph for a size that was not traced.

Dynamo compiles for the first sizes that it sees, and makes a dimension dynamic once that has changed. An app that
starts with another size than it did in the trace asks for a graph that the pack lacks. So the trace keeps which
dimensions turned out dynamic, and after a miss the function is compiled again with those.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import pickle
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from ....pack import Archive, digests
from ... import imports
from ...state import holding
from ..base import Tracer
from .fallback import missed_graphs, report_miss
from .graphs import has_symbolic_sizes
from .names import archive_folder, is_supported

_CONVERT_FRAME = "torch._dynamo.convert_frame"
# Each costs as much as Dynamo's first compile.
_MOST_STATES_TRIED = 3

# Given a function's code, its globals and Dynamo's own way to compile it, returns what that does.
Compiler = Callable[[CodeType, dict[str, Any], Callable[[], Any]], Any]


def record(tracer: Tracer) -> None:
    def compile_and_keep(code: CodeType, names: dict[str, Any], compile_frame: Callable[[], Any]) -> Any:
        compiled = compile_frame()
        sizes = dict(_sizes_seen(code))
        description = repr(sorted(sizes.items()))
        count = description.count("AutoDynamic")
        if count:
            name = f"{_folder_of(code, names)}/{count:04}-{digests.text_digest(description)[:12]}"
            tracer.keep(name, pickle.dumps(sizes))
        return compiled

    imports.after(_CONVERT_FRAME, functools.partial(_intercept_compiles, compile_and_keep))


def retry_misses(archive: Archive) -> None:
    def compile_and_retry(code: CodeType, names: dict[str, Any], compile_frame: Callable[[], Any]) -> Any:
        missed: list[Any] = []
        with holding(missed_graphs, missed):
            eager = compile_frame()
        if not missed:
            return eager
        for way in _other_ways(archive, code, names, is_symbolic=any(map(has_symbolic_sizes, missed))):
            missed_again: list[Any] = []
            sizes = copy.deepcopy(_sizes_seen(code))
            # Dynamo may not manage with sizes that it did not choose.
            with contextlib.suppress(Exception), way, holding(missed_graphs, missed_again):
                compiled = compile_frame()
                if not missed_again:
                    return compiled
            _replace_sizes_seen(code, sizes)
        report_miss()
        return eager

    if is_supported() and archive.names:
        imports.after(_CONVERT_FRAME, functools.partial(_intercept_compiles, compile_and_retry))


def _other_ways(
    archive: Archive, code: CodeType, names: dict[str, Any], *, is_symbolic: bool
) -> Iterator[contextlib.AbstractContextManager[Any]]:
    """Yield the ways to try, each as what to enter around a compile. The most dynamic comes first."""
    for name in archive.names_in(_folder_of(code, names))[::-1][:_MOST_STATES_TRIED]:
        _replace_sizes_seen(code, pickle.loads(archive.read(name)))
        yield contextlib.nullcontext()
    if is_symbolic:  # two sizes that happen to be equal get one symbol
        yield imports.by_name("torch.fx.experimental._config").patch(use_duck_shape=False)


def _intercept_compiles(compiler: Compiler, module: Any) -> None:
    original = module._compile

    @functools.wraps(original)
    def compile_frame(code: CodeType, names: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        return compiler(code, names, functools.partial(original, code, names, *args, **kwargs))

    module._compile = compile_frame


def _sizes_seen(code: CodeType) -> Any:
    """Return Dynamo's own table of the sizes that a function's inputs have had."""
    profiles = imports.by_name("torch._dynamo.pgo")
    return profiles.get_code_state()[profiles.CodeId.make(code)].automatic_dynamic


def _replace_sizes_seen(code: CodeType, sizes: dict[str, Any]) -> None:
    _sizes_seen(code).clear()
    _sizes_seen(code).update(sizes)


def _folder_of(code: CodeType, names: dict[str, Any]) -> str:
    module = str(names.get("__name__")).replace("__mp_main__", "__main__")
    return f"{archive_folder()}sizes/{digests.text_digest(f'{module} {code.co_name} {code.co_varnames}')}"
