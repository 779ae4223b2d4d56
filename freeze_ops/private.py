"""Telling the files and variables that hold the author's secrets. A traced process uses this too."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

_KEY_FILE = re.compile(r"id_(rsa|dsa|ecdsa|ed25519)(?!.*\.pub$).*|_?netrc|.*\.(key|p12|pfx|ppk|jks|keystore|kdbx|env)")
# These count in the name of a file of settings or data, and not in that of code or of a page.
_SECRET_WORDS = re.compile(
    r"(^|[\W_])(secrets?|credentials?|creds|passwords?|passwd|service.?account"
    r"|(api|access|private|signing|deploy|master|licen[cs]e|ssh).?keys?"
    r"|(api|access|auth|refresh|hub|hf).?tokens?)([\W_]|$)"
    r"|(^|[\W_])token$"
)
_SETTINGS_SUFFIXES = ("", ".json", ".txt", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".conf", ".csv", ".xml", ".pickle")
_SECRET_FOLDERS = ("secrets", "credentials")
_SECRET_CONTENT = re.compile(
    rb"PRIVATE KEY( BLOCK)?-----"
    rb"|\b(hf_[A-Za-z0-9]{30}|gh[pousr]_[A-Za-z0-9]{30}|AKIA[A-Z0-9]{16}|sk-(\w+-)*[A-Za-z0-9]{30})"
)
_BACKUP = re.compile(r".*(~|\.(bak|backup|old|orig|sw[op]))|#.*#")
_SECRET_VARIABLE = re.compile(r"(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|PASS|PASSPHRASE|KEY|APIKEY|CREDENTIALS?|AUTH)(_|$)")
# A shorter value is a switch or a number, and would be found in any text.
_SHORTEST_SECRET = 6
_SEARCHED_BYTES = 64 << 10


def is_dot_file(name: str) -> bool:
    """Return whether a relative path is that of a dot file, or lies in a dot folder."""
    return any(part.startswith(".") and part.strip(".") for part in name.split("/"))


def looks_like_a_credential(name: str, path: Path) -> bool:
    """Return whether a file seems to hold a key or a password, by its relative path or by its start."""
    *folders, file_name = name.lower().split("/")
    stem, suffix = os.path.splitext(file_name)
    if suffix in (".py", ".so", ".pyd", ".dll"):
        return False
    if _KEY_FILE.fullmatch(file_name) or not set(folders).isdisjoint(_SECRET_FOLDERS):
        return True
    if suffix in _SETTINGS_SUFFIXES and _SECRET_WORDS.search(stem):
        return True
    start = b""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        start = file.read(_SEARCHED_BYTES)
    is_public = b"BEGIN CERTIFICATE" in start or b"PUBLIC KEY-----" in start
    return bool(_SECRET_CONTENT.search(start)) or (suffix == ".pem" and not is_public)


def is_hub_token(name: str, path: Path) -> bool:
    """Return whether a file is one that a model hub's client keeps its tokens in. No setting bundles that."""
    is_small = path.is_file() and path.stat().st_size < _SEARCHED_BYTES
    return is_small and bool({os.path.basename(name), path.resolve().name} & {"token", "stored_tokens"})


def looks_like_a_backup(name: str) -> bool:
    return bool(_BACKUP.fullmatch(os.path.basename(name).lower()))


def is_ignored_and_unshared(path: Path) -> bool:
    """Return whether git ignores a file and only its owner can read it."""
    return path.is_file() and not path.stat().st_mode & 0o044 and is_ignored_by_git(path)


def is_ignored_by_git(path: Path) -> bool:
    return _ask_git(path.parent, "check-ignore", "--quiet", f"./{path.name}") is not None


def tracked_files(folder: Path) -> list[Path] | None:
    """Return the files under a folder that git tracks, or None outside a repository."""
    if not any((each / ".git").exists() for each in (folder.resolve(), *folder.resolve().parents)):
        return None
    listing = _ask_git(folder, "ls-files", "-z", "--recurse-submodules") or b""  # with no git, none is known to be
    return [folder / os.fsdecode(name) for name in listing.split(b"\0") if name]


def _ask_git(folder: Path, *arguments: str) -> bytes | None:
    """Return what git prints in a folder, or None if it fails."""
    git = shutil.which("git")
    if git is None or not folder.is_dir():
        return None
    # A checkout that another user owns is still one. Its settings must not have git start a program.
    command = [git, "-c", "safe.directory=*", "-c", "core.fsmonitor=false", *arguments]
    result = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    return result.stdout if result.returncode == 0 else None


def is_private(name: str, path: Path, *, is_installed: bool = False) -> bool:
    """Return whether a file is one that nobody should be advised to ship.

    The mode of one that an installer wrote comes from a umask, and git ignores an environment whole.
    """
    if is_dot_file(name) or looks_like_a_backup(name) or looks_like_a_credential(name, path):
        return True
    return not is_installed and "site-packages" not in path.parts and is_ignored_and_unshared(path)


def secret_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the variables whose name says that they are secret. A path to a secret is not one."""
    secrets = {}
    for name, value in environment.items():
        if _SECRET_VARIABLE.search(name.upper()) and len(value) >= _SHORTEST_SECRET and not os.path.exists(value):
            secrets[name] = value
    return secrets


def without_passwords(text: str) -> str:
    """Return a text with the user and password taken out of each URL."""
    return re.sub(r"(?<=://)[^/\s]+@", "****@", text)
