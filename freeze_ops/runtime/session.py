"""An open pack: finding ops in it, loading each once, and reporting the ones that it lacks."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import OpUnavailableError, PackError
from ..pack import (
    Archive,
    Op,
    Replay,
    Variant,
    fold_name,
    locate,
    provider_rank,
    read_archive,
    read_manifest,
    split_name,
)
from . import adapters, gpu, imports
from .choose import ASK_THE_AUTHOR, Choice, choose
from .host import host_for
from .load import check_files, load_variant, prepare_variant
from .locks import NoForks, OneAtATime
from .matching import Candidates
from .verify import report

log = logging.getLogger("freeze_ops")


class LoadedOp(NamedTuple):
    """An item of `freeze_ops.loaded()`."""

    name: str
    provider: str
    variant: str
    file: str


LOADED: list[LoadedOp] = []
# By name and content, across sessions: loading a binary twice would register its operators twice.
_modules: dict[tuple[str, str], Any] = {}
_logged_misses: set[str] = set()


class Session:
    def __init__(self, folder: str | os.PathLike[str], *, strict: bool = True) -> None:
        """Open the pack in a folder. Unless `strict`, a library may compile what the pack lacks."""
        self.folder = Path(folder)
        self.strict = strict
        self.manifest = read_manifest(self.folder)
        self._ops_by_name: dict[str, list[Op]] = {}
        self._traced: dict[str, Candidates] = {}
        for op in sorted(self.manifest.ops, key=lambda op: provider_rank(op.provider)):
            self._ops_by_name.setdefault(fold_name(op.name), []).append(op)

    @functools.cached_property
    def archive(self) -> Archive:
        """The caches that libraries filled while the app was traced. A damaged archive only makes it slower."""
        if self.manifest.archive is None:
            return Archive()
        try:
            self.check_archive()
            return read_archive(self.folder / self.manifest.archive.path, "")
        except PackError as error:
            log.warning("freeze-ops: %s", error)
            return Archive()

    def check_archive(self) -> None:
        """Raise PackError unless the archive is as it was built. No freezer rewrites it."""
        file = self.manifest.archive
        if file is None:
            return
        path = locate(self.folder, file)
        if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != file.sha256:
            raise PackError(f"{path} is missing or damaged.\nInstall the app again.")

    # Finding.

    def find(self, name: str, *, traced: bool = False) -> Op:
        """Return the op that `name` or `provider:name` means, or raise OpUnavailableError.

        A traced op belongs to one call of torch's loader. It counts only with `traced`, and if it alone has the name.
        """
        provider, bare_name = split_name(fold_name(name))
        ops = self._ops_by_name.get(bare_name, [])
        if provider:
            ops = [op for op in ops if op.provider == provider]
        for op in ops:
            if op.signature is None:
                return op
        if traced and len(ops) == 1 and ops[0].failure is None:
            return ops[0]
        held = ", ".join(sorted({op.name for op in self.manifest.ops if not op.is_kernel})) or "no ops"
        raise OpUnavailableError(
            f"'{name}' is not in this app, which holds: {held}.\n{ASK_THE_AUTHOR}",
            advice=f'Add "{name}" to ops under [tool.freeze-ops], or run `freeze-ops trace` on the app, '
            "and build it again.",
        )

    def holds(self, name: str) -> bool:
        """Return whether `load_named` would find an op."""
        try:
            self.find(name, traced=True)
        except OpUnavailableError:
            return False
        return True

    def can_load(self, name: str) -> bool:
        """Do what `freeze_ops.available` does. Of several traced ops with the name, any one will do."""
        try:
            ops = [self.find(name, traced=True)]
        except OpUnavailableError:
            ops = list(self.traced(split_name(name)[1]).ops)
        with NoForks():
            return any(map(self._fits, ops))

    def _fits(self, op: Op) -> bool:
        adapter = adapters.find(op.provider)
        try:
            for each in (op, *self._required_by(op)):
                variant = self.choose(each, adapter.chosen_accelerator() if adapter else None).variant
                if variant is None or (_needs_gpu(variant) and gpu.visible_gpu() is None):
                    return False
                check_files(self.folder, each, variant)
        except OpUnavailableError:
            return False
        return True

    def _required_by(self, op: Op) -> list[Op]:
        return [self.find(f"{op.provider}:{name}") for name in op.requires]

    def traced(self, name: str) -> Candidates:
        """Return the ops that torch's loader was asked for under this name."""
        if name not in self._traced:
            ops = self._ops_by_name.get(fold_name(name), ())
            self._traced[name] = Candidates([op for op in ops if op.answers_torchs_loader and op.name == name])
        return self._traced[name]

    def replay_for(self, package: str) -> Replay | None:
        """Return what a package asked of folders and tools while it was traced."""
        for replay in self.manifest.replays:
            if replay.package == package:
                return replay
        return None

    # Loading.

    def choose(self, op: Op, accelerator: str | None = None) -> Choice:
        """Pick the op's variant for this machine."""
        with NoForks():
            return choose(op, self.manifest.built_for, host_for(op, accelerator))

    def load(self, op: Op, accelerator: str | None = None, required_by: tuple[str, ...] = ()) -> Any:
        """Return the module of the op's best variant, loading it and the ops that it requires if need be."""
        choice = self.choose(op, accelerator)
        if choice.variant is None:
            raise choice.as_error(op)
        for other in self._required_by(op):
            if other.name not in required_by:
                required = self.load(other, accelerator, (*required_by, other.name))
                # The op calls into the one that it requires, so that one's symbols must be global.
                ctypes.CDLL(getattr(required, "__file__", required), mode=ctypes.RTLD_GLOBAL)
        return self._load_once(op, choice.variant)

    def load_named(self, name: str) -> Any:
        """Do what `freeze_ops.load` does."""

        def load() -> Any:
            return self.load(self.find(name, traced=True))

        return self.answer(name, load)

    def provide(self, op: Op) -> Path:
        """Return the binary of the op's best variant, for a package to load by itself. What that needs is loaded."""
        choice = self.choose(op)
        if choice.variant is None:
            raise choice.as_error(op)
        prepare_variant(self.folder, op, choice.variant)
        return self._note_loaded(op, choice.variant)

    def _note_loaded(self, op: Op, variant: Variant) -> Path:
        path = self.folder / variant.file.path
        loaded = LoadedOp(op.name, op.provider, variant.label, str(path))
        if loaded not in LOADED:
            LOADED.append(loaded)
            report.send("used", op.full_name, variant.label)
        return path

    def _load_once(self, op: Op, variant: Variant) -> Any:
        key = (op.name, variant.file.sha256)
        if key in _modules:
            return _modules[key]
        with NoForks(), OneAtATime(repr(key)):
            if key not in _modules:
                adapter = adapters.find(op.provider)
                if adapter is not None:
                    adapter.prepare_to_load()
                _modules[key] = load_variant(self.folder, op, variant)
                self._note_loaded(op, variant)
            return _modules[key]

    # Misses.

    def answer(self, name: str, load: Callable[[], Any], jit: Callable[[], Any] | None = None) -> Any:
        """Answer a library's request for an op by calling `load`.

        A miss is logged once, since libraries swallow errors. Then it is raised or, where the session is
        not strict, left to the library's own `jit`.
        """
        try:
            with NoForks():
                return load()
        except OpUnavailableError as error:
            if self.strict or jit is None:
                _log_miss_once(name, error.summary, str(error))  # the advice comes with the error
                raise _as_the_apps_error(error) from error.__cause__
            if _is_last_wheel_to_miss(name):
                message = f"{error}\nUsing the library's own JIT for it."
                _log_miss_once(name, message, message)
        return jit()


def _needs_gpu(variant: Variant) -> bool:
    return variant.needs_driver or variant.accelerators == ("cuda",)


def _as_the_apps_error(error: OpUnavailableError) -> OpUnavailableError:
    """Return an error that `except freeze_ops.OpUnavailableError` catches, even from a wheel's copy of the runtime."""
    public = getattr(sys.modules.get("freeze_ops.errors"), "OpUnavailableError", OpUnavailableError)
    if isinstance(error, public):
        return error
    both: OpUnavailableError = type("OpUnavailableError", (OpUnavailableError, public), {})(*error.args)
    return both


def _is_last_wheel_to_miss(name: str) -> bool:
    """Note that this copy of the runtime lacks an op, and return whether every other copy has said so too."""
    # Several ops wheels each wrap the loader. The logger is the one object that they all share.
    missed_by: set[str] = vars(log).setdefault("freeze_ops_misses", {}).setdefault(name, set())
    if __name__ in missed_by:
        return False
    missed_by.add(__name__)
    return len(missed_by) > len(imports.other_runtimes())


def _log_miss_once(name: str, logged: str, message: str) -> None:
    if name not in _logged_misses:
        _logged_misses.add(name)
        log.warning("freeze-ops: %s", logged)
        report.send("missed", name, message)
