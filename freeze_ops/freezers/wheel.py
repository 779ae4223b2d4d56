"""A pack as a platform wheel, with its own copy of the runtime and a .pth file that starts it."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import io
import os
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

from packaging import tags
from packaging.metadata import Metadata
from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from ..bundling import run_side_modules
from ..config import Settings, digests_of_declared_ops, project_name, read_pyproject, table_at
from ..errors import SettingsError
from ..files import write_atomically
from ..installed import distributions_of, own_folder, version_of
from ..integrations import MAIN
from ..pack import MANIFEST, Manifest
from ..prebuild import BuiltPack
from ..runtime import PLAIN_VARIABLE
from ..toolchain import this_platform

# Nothing here may raise or be slow: it runs before every Python program in the environment.
_PACKAGE_INIT = '''"""Precompiled ops, made by freeze-ops. FREEZE_OPS_STRICT=1 makes a missing op an error."""

# By these freeze_ops.load tells whether an op here is the one that the running project declares.
PROJECT = {project!a}
DECLARED = {declared!a}


def start():
    import os

    if os.environ.get({plain!r}):
        return
    from . import runtime

    strict = os.environ.get("FREEZE_OPS_STRICT", {strict!r}).lower() not in ("", "0", "false", "no", "off")
    if not runtime.is_started():
        runtime.start(os.path.join(os.path.dirname(__file__), "ops"), {packages!a}, strict=strict)
'''
_PACKAGE_PREFIX = "_freeze_ops_"
_PTH = 'import sys; exec("try: import {package}; {package}.start()\\nexcept Exception: pass")\n'
_WHEEL = "Wheel-Version: 1.0\nGenerator: freeze-ops\nRoot-Is-Purelib: false\nTag: {tag}\n"


class WheelName(NamedTuple):
    name: str
    version: Version

    @property
    def stem(self) -> str:
        """The name as file names spell it."""
        return canonicalize_name(self.name).replace("-", "_")

    @property
    def package(self) -> str:
        """The package in the wheel, which holds the runtime and the pack."""
        return _PACKAGE_PREFIX + self.stem


def name_wheel(root: Path, name: str | None, version: str | None) -> WheelName:
    """Check the name and version that were asked for. By default they follow the project's."""
    project = table_at(read_pyproject(root), "project")
    name = name or f"{project_name(root)}-ops"
    version = version or str(project.get("version", "0"))
    try:
        canonicalize_name(name, validate=True)
        return WheelName(name, Version(version))
    except InvalidName:
        raise SettingsError(f"{name!r} cannot name a wheel.\nUse ASCII letters, digits, - and _ in --name.") from None
    except InvalidVersion:
        raise SettingsError(f"{version!r} is not a version such as 1.0.\nCorrect --version.") from None


def write_wheel(pack: BuiltPack, folder: Path, name: WheelName, settings: Settings, *, traced: set[str]) -> Path:
    """Write the wheel into a folder, and return its path. `traced` are the packages whose own ops are in the pack."""
    package = name.package
    dist_info = f"{name.stem}-{name.version}.dist-info"
    tag = _tag_of(pack)
    files = _package_files(package, pack, settings)
    files[f"{dist_info}/METADATA"] = _metadata(name, pack.manifest, traced)
    files[f"{dist_info}/WHEEL"] = _WHEEL.format(tag=tag).encode()
    files[f"{dist_info}/RECORD"] = _record_of(files, f"{dist_info}/RECORD")

    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as wheel:
        for place, content in files.items():
            entry = zipfile.ZipInfo(place)  # with a fixed date, so that the wheel is reproducible
            mode = 0o100755 if place.startswith(f"{package}/ops/") else 0o100644
            entry.external_attr = mode << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    path = folder / f"{name.stem}-{name.version}-{tag}.whl"
    put_wheel(path, archive.getvalue())
    return path


def put_wheel(path: Path, content: bytes) -> None:
    """Write a wheel, unless that would replace a file which is not one of ours."""
    is_ours = not os.path.lexists(path)
    with contextlib.suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as earlier:
        is_ours = any(name.startswith(_PACKAGE_PREFIX) for name in earlier.namelist())
    if not is_ours:
        raise SettingsError(f"{path} is not a wheel that freeze-ops made.\nNothing was changed. Choose another --name.")
    write_atomically(path, content)


def _package_files(package: str, pack: BuiltPack, settings: Settings) -> dict[str, bytes]:
    # A script's own code runs before any import that could wake us, and torch's is the first that matters.
    replayed = [replay.package.replace(MAIN, "torch") for replay in pack.manifest.replays]
    if any(replay.package == MAIN and replay.commands for replay in pack.manifest.replays):
        replayed.append("ctypes")  # by which a script that runs the compiler opens the result
    init = _PACKAGE_INIT.format(
        project=project_name(settings.folder),
        declared=digests_of_declared_ops(settings),
        plain=PLAIN_VARIABLE,
        strict=str(int(settings.strict)),
        packages=replayed,
    )
    files = {f"{package}.pth": _PTH.format(package=package).encode(), f"{package}/__init__.py": init.encode()}
    for path in run_side_modules().values():
        files[f"{package}/{path.resolve().relative_to(own_folder()).as_posix()}"] = path.read_bytes()
    files[f"{package}/ops/{MANIFEST}"] = (pack.folder / MANIFEST).read_bytes()
    for file in pack.manifest.files:
        files[f"{package}/ops/{file.path}"] = (pack.folder / file.path).read_bytes()
    return files


def _tag_of(pack: BuiltPack) -> tags.Tag:
    binaries = [pack.folder / file.path for file in pack.manifest.files]
    platform = this_platform().wheel_platform(binaries)
    return next(iter(tags.cpython_tags(platforms=[platform])))  # the first is the most particular


def _metadata(name: WheelName, manifest: Manifest, traced: set[str]) -> bytes:
    pins = dict(manifest.built_for.libraries)
    pins |= dict.fromkeys(sorted(distributions_of(traced)), "")
    requirements = []
    for distribution, built_version in pins.items():
        requirements.append(f"{distribution}=={version_of(distribution) or built_version}")
    op_names = dict.fromkeys(op.name for op in manifest.ops if not op.is_kernel)
    metadata = Metadata.from_raw(
        {
            "metadata_version": "2.1",
            "name": name.name,
            "version": str(name.version),
            "summary": f"Precompiled ops: {', '.join(op_names) or 'generated kernels'}",
            "requires_python": "=={}.{}.*".format(*sys.version_info),
            "requires_dist": requirements,
        }
    )
    # packaging writes the names in lower case. That is valid, but some tools search for the usual spelling.
    return "".join(f"{name.title()}: {value}\n" for name, value in metadata.as_rfc822().items()).encode()


def _record_of(files: dict[str, bytes], own_place: str) -> bytes:
    lines = []
    for place, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        lines.append(f"{place},sha256={digest},{len(content)}\n")
    lines.append(f"{own_place},,\n")
    return "".join(lines).encode()
