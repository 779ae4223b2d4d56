"""Bringing one chosen variant into the process."""

from __future__ import annotations

import ctypes
import importlib.machinery
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from ..errors import OpUnavailableError, PackError
from ..pack import Op, Variant, locate
from .systems import SYSTEM
from .truncation import is_whole


def load_variant(pack: Path, op: Op, variant: Variant) -> ModuleType | str:
    """Return the op's module, or its path if it only registers operators, which is what torch returns."""
    prepare_variant(pack, op, variant)
    path = pack / variant.file.path
    try:
        if op.is_python_module:
            return _import_extension(op.name, path, variant.file.sha256)
        if "torch" in sys.modules:
            sys.modules["torch"].ops.load_library(str(path))
        else:
            ctypes.CDLL(str(path))
    except (ImportError, OSError) as error:
        raise _damaged(op, str(error.__cause__ or error)) from error
    return str(path)


def prepare_variant(pack: Path, op: Op, variant: Variant) -> None:
    """Check a variant's files, and load the libraries that it is linked to."""
    check_files(pack, op, variant)
    try:
        _load_libraries(pack, op, variant)
    except OSError as error:
        raise _damaged(op, str(error.__cause__ or error)) from error


def check_files(pack: Path, op: Op, variant: Variant) -> None:
    """Raise OpUnavailableError unless every file that the variant needs is there and whole."""
    try:
        paths = [locate(pack, file) for file in variant.files]
    except PackError as error:
        raise _damaged(op, str(error).splitlines()[0].rstrip(".")) from None
    for place in variant.package_libraries:
        library = _package_library(pack, place)
        if not SYSTEM.is_loaded(library.name):
            paths.append(library)
    for path in paths:
        try:
            if not is_whole(path):
                raise _damaged(op, f"{path} is truncated or damaged")
        except FileNotFoundError:
            raise _damaged(op, f"{path} is missing") from None
        except OSError as error:
            raise _damaged(op, f"{path}: {error.strerror}") from None


def _load_libraries(pack: Path, op: Op, variant: Variant) -> None:
    if variant.needs_driver:
        _load_driver(op)
    for place in variant.package_libraries:
        SYSTEM.preload(_package_library(pack, place))
    for library in variant.libraries:
        SYSTEM.preload(pack / library.path)


def _load_driver(op: Op) -> None:
    """Load the NVIDIA driver. Ops are linked without it, since a build machine may lack it."""
    try:
        ctypes.CDLL(SYSTEM.driver_library, mode=ctypes.RTLD_GLOBAL)
    except OSError as error:
        message = f"'{op.name}' needs the NVIDIA driver: {error}.\nInstall the driver on this machine."
        raise OpUnavailableError(message) from None


def _package_library(pack: Path, place: str) -> Path:
    """Find a library that torch or NVIDIA's packages ship. Every freezer puts the pack beside the packages."""
    for folder in (pack.parent, *map(Path, sys.path)):
        if folder.is_absolute() and (folder / place).exists():
            return folder / place
    return pack.parent / Path(place).name  # where it lies if the bundle lacks the rest of its package


def _import_extension(name: str, path: Path, sha256: str) -> ModuleType:
    # pybind11 3 hands back an earlier module whose spec has the same name, even from another file.
    # Only the last part of a dotted name has to match the binary's PyInit_ function.
    unique_name = f"freeze_ops_{sha256[:12]}.{name}"
    loader = importlib.machinery.ExtensionFileLoader(unique_name, str(path))
    spec = importlib.util.spec_from_file_location(unique_name, path, loader=loader)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    module.__name__ = name
    module.__file__ = str(path)
    loader.exec_module(module)
    # A single-phase module enters sys.modules by itself, and some libraries then import it by name.
    if sys.modules.pop(unique_name, None) is not None:
        sys.modules.setdefault(name, module)
    return module


def _damaged(op: Op, problem: str) -> OpUnavailableError:
    return OpUnavailableError(
        f"'{op.name}' cannot be loaded: {problem}.\nInstall the app again.",
        advice="Check the bundle with `freeze-ops verify`.",
    )
