"""The Settings value, and the order in which its sources override each other."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import SettingsError
from ..pack.model import fold_name
from . import project, values
from .last_prebuild import LastPrebuild, read_last_prebuild

Parsers = Mapping[str, Callable[[object], Any]]


@dataclass(frozen=True)
class Extension:
    """A project's own op, as declared. Paths are relative to the project."""

    name: str
    sources: tuple[str, ...]
    include_dirs: tuple[str, ...] = ()
    cflags: tuple[str, ...] = ()
    cuda_cflags: tuple[str, ...] = ()
    ldflags: tuple[str, ...] = ()
    is_python_module: bool = True


@dataclass(frozen=True)
class Settings:
    root: Path
    out: Path
    ops: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    extensions: tuple[Extension, ...] = ()
    deepspeed_config: tuple[Path, ...] = ()
    cpu: tuple[str, ...] = ()
    accelerator: tuple[str, ...] = ()
    cuda_arch: tuple[values.ArchRequest, ...] = ()
    glibc: tuple[int, int] | None = None
    jobs: int | None = None
    shortcuts: bool = True
    compiler_launcher: tuple[str, ...] = ()
    prebuilt: Path | None = None
    prune: bool = False
    strict: bool = False
    last_prebuild_ops: tuple[str, ...] = ()

    @property
    def is_off(self) -> bool:
        return self.ops == ()


_EXTENSION_KEYS: Parsers = {
    "sources": values.strings,
    "include-dirs": values.strings,
    "cflags": values.command,
    "cuda-cflags": values.command,
    "ldflags": values.command,
    "is-python-module": values.switch,
}


def _extensions(value: object) -> tuple[Extension, ...]:
    if not isinstance(value, Mapping):
        raise ValueError("expected tables such as [tool.freeze-ops.extensions.my_op]")
    declared: dict[str, Extension] = {}
    for key, table in value.items():
        name = str(key).replace("-", "_")
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,99}", name) or fold_name(name) == "all":
            raise ValueError(f"{key!r} cannot name an op; use up to 100 ASCII letters, digits and _")
        if fold_name(name) in declared:
            raise ValueError(f"{key!r} is declared twice, since names ignore case and take - for _")
        fields = _parse(table, _EXTENSION_KEYS, f"[tool.freeze-ops.extensions.{key}]")
        if not fields.get("sources"):
            raise ValueError(f"{key!r} has no sources")
        declared[fold_name(name)] = Extension(name, **fields)
    return tuple(declared.values())


KEYS: Parsers = {
    "ops": values.op_names,
    "exclude": values.op_names,
    "extensions": _extensions,
    "deepspeed-config": values.strings,
    "cpu": values.cpu_levels,
    "accelerator": values.accelerators,
    "cuda-arch": values.cuda_archs,
    "glibc": values.glibc,
    "out": values.path,
    "jobs": values.count,
    "shortcuts": values.switch,
    "compiler-launcher": values.command,
    "prebuilt": values.path,
    "prune": values.switch,
    "strict": values.switch,
}
# What `prebuild` passes on to the freeze that follows it.
REMEMBERED = ("exclude", "cpu", "accelerator", "cuda-arch", "out")


def variable_of(key: str) -> str:
    return "FREEZE_OPS_" + key.upper().replace("-", "_")


def load_settings(
    root: Path,
    flags: Mapping[str, object] | None = None,
    *,
    where: str = "the command line",
    after_prebuild: bool = False,
) -> Settings:
    """Flags beat the environment, which beats the last prebuild (if asked for), which beats the file."""
    table = file_table(root)
    merged = _parse(table, KEYS, f"[tool.freeze-ops] of {root / project.PYPROJECT}")
    last = read_last_prebuild(root) if after_prebuild else LastPrebuild()
    merged |= _parse(last.flags_that_stand(table), KEYS, str(root / project.LAST_PREBUILD))
    merged |= _from_environment()
    merged |= _parse({key: value for key, value in (flags or {}).items() if value is not None}, KEYS, where)

    def rooted(path: str) -> Path:
        return root / os.path.expanduser(path)

    merged["out"] = rooted(merged.get("out", "build/freeze-ops"))
    merged["prebuilt"] = rooted(merged["prebuilt"]) if "prebuilt" in merged else None
    merged["deepspeed_config"] = tuple(map(rooted, merged.get("deepspeed_config", ())))
    return Settings(root=root, last_prebuild_ops=last.ops, **merged)


def file_table(root: Path) -> dict[str, object]:
    """[tool.freeze-ops], under the keys' usual spelling."""
    document = project.read_pyproject(root) if project.mentions_us(root) else {}
    if misplaced := next(filter(_is_our_name, document), None):
        raise SettingsError(f"{root / project.PYPROJECT} has [{misplaced}].\nWrite [tool.freeze-ops].")
    tools = document["tool"] if isinstance(document.get("tool"), dict) else {}
    names = list(filter(_is_our_name, tools))
    if len(names) > 1:
        raise SettingsError(f"{root / project.PYPROJECT} has both [tool.{names[0]}] and [tool.{names[1]}].")
    return _respell(tools[names[0]], f"[tool.{names[0]}] of {root / project.PYPROJECT}") if names else {}


def _is_our_name(key: str) -> bool:
    return re.sub(r"[-_]", "", key.lower()) in ("freezeops", "freezeop")


def _from_environment() -> dict[str, Any]:
    found: dict[str, Any] = {}
    # These two belong to torch, so a value that only torch understands is not ours to refuse here.
    for key, variable in (("jobs", "MAX_JOBS"), ("cuda-arch", "TORCH_CUDA_ARCH_LIST")):
        try:
            found |= _parse({key: os.environ[variable]}, KEYS, variable)
        except (KeyError, SettingsError):
            continue
    for key in KEYS:
        if text := os.environ.get(variable_of(key), "").strip():
            found |= _parse({key: text}, KEYS, variable_of(key))
    return found


def _respell(table: object, where: str) -> dict[str, object]:
    if not isinstance(table, Mapping):
        raise SettingsError(f"{where} must be a table of settings.")
    respelled: dict[str, object] = {}
    for key, value in table.items():
        usual = str(key).strip().lower().replace("_", "-")
        if usual in respelled:
            raise SettingsError(f"{usual} is set twice in {where}.\nKeep one.")
        respelled[usual] = value
    return respelled


def _parse(table: object, parsers: Parsers, where: str) -> dict[str, Any]:
    parsed = {}
    for key, value in _respell(table, where).items():
        if key not in parsers:
            near = difflib.get_close_matches(key, list(parsers), n=1)
            advice = f"Did you mean {near[0]}?" if near else f"The settings are: {', '.join(parsers)}."
            raise SettingsError(f"unknown setting {key!r} in {where}.\n{advice}")
        try:
            parsed[key.replace("-", "_")] = parsers[key](value)
        except ValueError as error:
            shown = "" if isinstance(value, Mapping) else f" = {value!r:.200}"
            raise SettingsError(f"{key}{shown} in {where}: {error}.") from None
    return parsed
