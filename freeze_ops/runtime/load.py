"""Bringing one chosen variant into the process."""

from __future__ import annotations

import ctypes
import importlib.machinery
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from ..errors import OpUnavailableError, PackError
from ..pack.manifest import locate
from ..pack.model import Op, Variant
from . import system


def check_files(folder: Path, op: Op, variant: Variant) -> None:
    """Raise unless every file that the variant needs is there and whole."""
    try:
        paths = [locate(folder, file) for file in variant.files]
    except PackError as error:
        raise _damaged(op, str(error).splitlines()[0].rstrip(".")) from None
    shared = (_package_library(folder, name) for name in variant.package_libraries)
    for path in [*paths, *(path for path in shared if not system.is_loaded(path.name))]:
        try:
            if not system.is_whole(path):
                raise _damaged(op, f"{path} is truncated or damaged")
        except FileNotFoundError:
            raise _damaged(op, f"{path} is missing") from None
        except OSError as error:
            raise _damaged(op, f"{path}: {error.strerror}") from None


def load_variant(folder: Path, op: Op, variant: Variant) -> ModuleType | str:
    """The op's module, or its path if it only registers operators, which is what torch returns."""
    check_files(folder, op, variant)
    path = folder / variant.file.path
    try:
        if variant.needs_driver:
            _load_driver(op)
        for name in variant.package_libraries:
            system.preload(_package_library(folder, name), sys.platform)
        for library in variant.libraries:
            system.preload(folder / library.path, sys.platform)
        if op.is_python_module:
            return _import(op.name, path, variant.file.sha256)
        if "torch" in sys.modules:
            sys.modules["torch"].ops.load_library(str(path))
        else:
            ctypes.CDLL(str(path))
    except (ImportError, OSError) as error:
        raise _damaged(op, str(error.__cause__ or error)) from error
    return str(path)


def _import(name: str, path: Path, sha256: str) -> ModuleType:
    # pybind11 3 hands back an earlier module whose spec has the same name, even from another file.
    # Only the last part of a dotted name has to match the binary's PyInit_ function.
    unique = f"freeze_ops_{sha256[:12]}.{name}"
    loader = importlib.machinery.ExtensionFileLoader(unique, str(path))
    spec = importlib.util.spec_from_file_location(unique, path, loader=loader)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    module.__name__ = name
    module.__file__ = str(path)
    loader.exec_module(module)
    # A single-phase module enters sys.modules by itself, and some libraries then import it by name.
    if sys.modules.pop(unique, None) is not None:
        sys.modules.setdefault(name, module)
    return module


def _load_driver(op: Op) -> None:
    """Ops are linked without the driver, which a build machine lacks and a bundle must not hold."""
    try:
        ctypes.CDLL(system.driver_library(sys.platform), mode=ctypes.RTLD_GLOBAL)
    except OSError as error:
        message = f"'{op.name}' needs the NVIDIA driver: {error}.\nInstall the driver on this machine."
        raise OpUnavailableError(message) from None


def _package_library(folder: Path, name: str) -> Path:
    """A library that torch or NVIDIA's packages ship. Every freezer puts the pack beside the packages."""
    homes = [folder.parent, *(Path(entry) for entry in sys.path if Path(entry).is_absolute())]
    return next((home / name for home in homes if (home / name).exists()), folder.parent / name)


def _damaged(op: Op, problem: str) -> OpUnavailableError:
    return OpUnavailableError(
        f"'{op.name}' cannot be loaded: {problem}.\n"
        "Install the app again. Its author can check a bundle with `freeze-ops verify`."
    )
