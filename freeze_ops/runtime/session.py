"""An open pack: finding ops in it, loading each once, and reporting the ones that it lacks."""

from __future__ import annotations

import ctypes
import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import OpUnavailableError
from ..pack.manifest import read_manifest
from ..pack.model import PROVIDERS, Op, fold_name
from . import report
from .choose import Choice, choose
from .host import host_for
from .imports import other_runtimes
from .load import load_variant

log = logging.getLogger("freeze_ops")


class LoadedOp(NamedTuple):
    name: str
    provider: str
    variant: str
    file: str


LOADED: list[LoadedOp] = []
# By name and content, across sessions: loading a binary twice would register its operators twice.
_modules: dict[tuple[str, str], Any] = {}
_lock = threading.RLock()
_missed: set[str] = set()


class Session:
    def __init__(self, folder: str | os.PathLike[str], *, strict: bool = True) -> None:
        self.folder = Path(folder)
        self.strict = strict
        self.manifest = read_manifest(self.folder)
        self._by_name: dict[str, list[Op]] = {}
        for op in sorted(self.manifest.ops, key=lambda op: PROVIDERS.index(op.provider)):
            self._by_name.setdefault(fold_name(op.name), []).append(op)

    def traced(self, name: str) -> list[Op]:
        """The ops that torch's loader was asked for under this name."""
        return [op for op in self._by_name.get(fold_name(name), ()) if op.signature and op.name == name]

    def find(self, name: str, *, traced: bool = False) -> Op:
        """The op that `name` or `provider:name` means. A traced op counts only if it alone has the name."""
        provider, _, bare = fold_name(name).rpartition(":")
        ops = [op for op in self._by_name.get(bare, ()) if provider in ("", op.provider)]
        named = [op for op in ops if op.signature is None]
        if named or (traced and len(ops) == 1 and not ops[0].failure):
            return (named or ops)[0]
        held = ", ".join(sorted({op.name for op in self.manifest.ops})) or "no ops"
        raise OpUnavailableError(
            f"'{name}' is not in this app, which holds: {held}.\n"
            f'Add "{name}" to ops under [tool.freeze-ops], or run `freeze-ops trace` on the app, '
            "and build it again."
        )

    def holds(self, name: str) -> bool:
        try:
            return bool(self.find(name, traced=True))
        except OpUnavailableError:
            return False

    def choose(self, op: Op, accelerator: str | None = None) -> Choice:
        return choose(op, self.manifest.built_for, host_for(op, accelerator))

    def load(self, op: Op, accelerator: str | None = None, _loading: tuple[str, ...] = ()) -> Any:
        choice = self.choose(op, accelerator)
        variant = choice.variant
        if variant is None:
            raise OpUnavailableError(choice.explain(op))
        key = (op.name, variant.file.sha256)
        if key in _modules:
            return _modules[key]
        for name in op.requires:
            if name not in _loading:
                # The op calls into the one that it requires, so that one's symbols must be global.
                required = self.load(self.find(name), accelerator, (*_loading, name))
                ctypes.CDLL(getattr(required, "__file__", required), mode=ctypes.RTLD_GLOBAL)
        with _lock:
            if key not in _modules:
                _modules[key] = load_variant(self.folder, op, variant)
                LOADED.append(LoadedOp(op.name, op.provider, variant.label, str(self.folder / variant.file.path)))
            return _modules[key]

    def load_named(self, name: str) -> Any:
        return self.answer(name, lambda: self.load(self.find(name, traced=True)))

    def answer(self, name: str, load: Callable[[], Any], jit: Callable[[], Any] | None = None) -> Any:
        """Call `load`. A miss is logged once, since libraries swallow errors; then it is raised or, where
        the session is not strict, left to the library's own `jit`."""
        try:
            return load()
        except OpUnavailableError as error:
            if self.strict or jit is None:
                self._note_miss(name, str(error))
                raise
            miss = f"{error}\nUsing the library's own JIT for it."
        return self._fall_back(name, miss, jit)

    def _fall_back(self, name: str, miss: str, jit: Callable[[], Any]) -> Any:
        # Several ops wheels each wrap the loader. They share this record, by way of the one logger, so
        # that only the last of them to miss says so.
        missed_by: set[str] = vars(log).setdefault("freeze_ops_misses", {}).setdefault(name, set())
        if __name__ not in missed_by:
            missed_by.add(__name__)
            if len(missed_by) > len(other_runtimes()):
                self._note_miss(name, miss)
        return jit()

    def _note_miss(self, name: str, message: str) -> None:
        if name not in _missed:
            _missed.add(name)
            log.warning("freeze-ops: %s", message)
            report.send("missed", name, message)
