"""A pack as a platform wheel, with its own copy of the runtime and a .pth file that starts it."""

from __future__ import annotations

import base64
import hashlib
import io
import re
import sys
import zipfile
from pathlib import Path

from packaging import tags
from packaging.version import InvalidVersion, Version

from ..errors import SettingsError
from ..files import write_atomically
from ..pack import MANIFEST, Manifest
from ..prebuild.build import Built
from ..toolchain import this_platform
from .distributions import distributions_of, version_of
from .modules import run_side_modules

# Nothing here may raise or be slow: it runs before every Python program in the environment.
_PACKAGE = '''"""Precompiled ops, made by freeze-ops. FREEZE_OPS_STRICT=1 makes a missing op an error."""


def start():
    import os

    from . import runtime

    strict = os.environ.get("FREEZE_OPS_STRICT", {strict!r}).lower() not in ("", "0", "false", "no", "off")
    if not runtime.is_started():
        runtime.start(os.path.join(os.path.dirname(__file__), "ops"), {packages!a}, strict=strict)
'''
_PTH = 'import sys; exec("try: import {package}; {package}.start()\\nexcept Exception: pass")\n'


def check_names(name: str, version: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?", name):
        raise SettingsError(f"{name!r} cannot name a wheel.\nUse ASCII letters, digits, - and _ in --name.")
    try:
        Version(version)
    except InvalidVersion:
        raise SettingsError(f"{version!r} is not a version such as 1.0.\nCorrect --version.") from None


def write_wheel(built: Built, folder: Path, name: str, version: str, *, traced: set[str], strict: bool) -> Path:
    """`traced` are the packages whose own ops are in the pack."""
    version = str(Version(version))
    stem = re.sub(r"[-_.]+", "_", name).lower()
    package, info, manifest = f"_freeze_ops_{stem}", f"{stem}-{version}.dist-info", built.manifest
    # A script's own code runs before any import that could wake us, and torch's is the first that matters.
    watched = [habits.package.replace("__main__", "torch") for habits in manifest.replays]
    files = {
        f"{package}.pth": _PTH.format(package=package).encode(),
        f"{package}/__init__.py": _PACKAGE.format(strict=str(int(strict)), packages=watched).encode(),
    }
    for module, path in run_side_modules().items():
        parts = [package, *module.split(".")[1:], *(["__init__"] if path.stem == "__init__" else [])]
        files["/".join(parts) + ".py"] = path.read_bytes()
    for place in (MANIFEST, *(file.path for file in manifest.files)):
        files[f"{package}/ops/{place}"] = (built.folder / place).read_bytes()
    tag = wheel_tag(built)
    files[f"{info}/METADATA"] = _metadata(name, version, manifest, traced).encode()
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: freeze-ops\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    record = [f"{place},sha256={_digest(content)},{len(content)}\n" for place, content in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()

    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as wheel:
        for place, content in files.items():
            entry = zipfile.ZipInfo(place)  # with a fixed date, so that the wheel is reproducible
            entry.external_attr = (0o100755 if f"{package}/ops/" in place else 0o100644) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    path = folder / f"{stem}-{version}-{tag}.whl"
    write_atomically(path, archive.getvalue())
    return path


def wheel_tag(built: Built) -> str:
    """On Linux, the oldest manylinux whose glibc and libstdc++ have every symbol that the binaries ask for."""
    interpreter = next(iter(tags.cpython_tags(platforms=["any"])))
    platform = this_platform().wheel_platform([built.folder / file.path for file in built.manifest.files])
    return f"{interpreter.interpreter}-{interpreter.abi}-{platform}"


def _metadata(name: str, version: str, manifest: Manifest, traced: set[str]) -> str:
    pins = {package: manifest.built_for.version_of(package) for package in ("torch", "deepspeed", "triton")}
    pins |= {package: version_of(package) for package in sorted(distributions_of(traced))}
    lines = [
        "Metadata-Version: 2.1",
        f"Name: {name}",
        f"Version: {version}",
        f"Summary: Precompiled ops: {', '.join(dict.fromkeys(op.name for op in manifest.ops))}",
        "Requires-Python: =={}.{}.*".format(*sys.version_info),
        *(f"Requires-Dist: {package}=={version_of(package) or pin}" for package, pin in pins.items() if pin),
    ]
    return "\n".join(lines) + "\n"


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
