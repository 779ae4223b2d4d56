"""Giving a bundle's packages what they count on where pip has installed them."""

import io
import os
import sys

from . import SITE_FOLDER, imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

# Where Debian, Red Hat, SUSE, Alpine and macOS keep their trusted certificates.
CERTIFICATE_FILES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)


def start(bundle: str, zip_files: "Sequence[str]", in_site_packages: "Sequence[str]") -> None:
    if os.environ.get("PYTHONUNBUFFERED", "0") not in ("", "0"):
        _unbuffer_output()
    sys.path += [os.path.join(bundle, place) for place in zip_files]
    imports.after("site", lambda site: _answer_for_site(site, bundle))
    imports.after("sysconfig", lambda sysconfig: _answer_for_sysconfig(sysconfig, bundle))
    for name in in_site_packages:
        imports.as_made(name, lambda module: _seem_installed(module, bundle))
    if os.name == "posix":
        imports.after("ssl", _find_certificates)
    if sys.platform == "linux":
        imports.after("ctypes.util", lambda util: _find_bundled_libraries(util, bundle))
        _provide_cache_folder()


def _unbuffer_output() -> None:
    """Do what Python does for that variable, which a frozen one ignores. A service's log would come late, or never."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if isinstance(stream, io.TextIOWrapper):
            raw = io.FileIO(stream.fileno(), "w", closefd=False)
            unbuffered = io.TextIOWrapper(raw, stream.encoding, stream.errors, write_through=True)
            setattr(sys, name, unbuffered)
            setattr(sys, f"__{name}__", unbuffered)


def _answer_for_site(site: "Any", bundle: str) -> None:
    site.getsitepackages = lambda prefixes=None: [bundle]


def _answer_for_sysconfig(sysconfig: "Any", bundle: str) -> None:
    real_get_paths = sysconfig.get_paths

    def get_paths(*args: "Any", **kwargs: "Any") -> "Any":
        return {**real_get_paths(*args, **kwargs), "purelib": bundle, "platlib": bundle}

    sysconfig.get_paths = get_paths


def _seem_installed(module: "Any", bundle: str) -> None:
    """The bundle has links in that folder, by which the module still finds all that lies beside it."""
    module.__file__ = os.path.join(bundle, SITE_FOLDER, os.path.relpath(module.__file__, bundle))


def _find_certificates(ssl: "Any") -> None:
    """The bundle's OpenSSL looks where the build machine has them."""
    if "SSL_CERT_FILE" in os.environ or "SSL_CERT_DIR" in os.environ or ssl.get_default_verify_paths().cafile:
        return
    for path in filter(os.path.isfile, CERTIFICATE_FILES):
        os.environ.setdefault("SSL_CERT_FILE", path)


def _find_bundled_libraries(util: "Any", bundle: str) -> None:
    """Python's own function asks ldconfig and gcc, which know only the machine's."""
    real_find_library = util.find_library

    def find_library(name: str) -> "Any":
        names = [each for each in os.listdir(bundle) if f"{each}.".startswith(f"lib{name}.so.")]
        if names:
            return os.path.join(bundle, min(names, key=len))
        return real_find_library(name)

    util.find_library = find_library


def _provide_cache_folder() -> None:
    """Where the user's cannot be written, name another. Some packages fail without one, as numba does."""
    usual = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    # One that can only be read may hold what the app needs, such as a model.
    if os.path.isdir(usual) or os.access(os.path.dirname(usual), os.W_OK) or "XDG_CACHE_HOME" in os.environ:
        return
    import contextlib

    from . import scratch

    with contextlib.suppress(OSError):  # there is no temporary folder either
        os.environ["XDG_CACHE_HOME"] = str(scratch.lasting("cache"))
