"""An archive of what libraries generated while an app was traced. One lies beside the record, and one in a pack.

It is a zip file. An entry's name starts with its integration's and with the release of that library.
"""

from __future__ import annotations

import io
import posixpath
from collections.abc import Mapping
from pathlib import Path

from ..errors import PackError


class Archive:
    def __init__(self, content: bytes = b"", source: object = "", remedy: str = "") -> None:
        """Open an archive's content, which may be none. `source` and `remedy` are for an error."""
        self.names: list[str] = []
        self._names_by_folder: dict[str, list[str]] = {}
        self._complaint = f"{source} is damaged.\n{remedy}"
        if not content:
            return
        import zipfile

        try:
            self._zip = zipfile.ZipFile(io.BytesIO(content))
        except Exception:  # zipfile has no one error for a damaged file
            raise PackError(self._complaint) from None
        self.names = sorted(self._zip.namelist())
        for name in self.names:
            self._names_by_folder.setdefault(posixpath.dirname(name), []).append(name)

    def names_in(self, folder: str) -> list[str]:
        """Return the entries directly in a folder."""
        return self._names_by_folder.get(folder, [])

    def has(self, name: str) -> bool:
        return name in self.names_in(posixpath.dirname(name))

    def read(self, name: str) -> bytes:
        try:
            return self._zip.read(name)
        except Exception:
            raise PackError(self._complaint) from None

    def entries(self, prefix: str = "") -> dict[str, bytes]:
        """Return the content of each entry whose name starts so."""
        return {name: self.read(name) for name in self.names if name.startswith(prefix)}


def read_archive(path: Path, remedy: str) -> Archive:
    """Open the archive at a path, or an empty one if there is none."""
    try:
        return Archive(path.read_bytes(), path, remedy)
    except FileNotFoundError:
        return Archive()
    except OSError as error:
        raise PackError(f"{path} cannot be read: {error.strerror}.\n{remedy}") from None


def dump_archive(entries: Mapping[str, bytes]) -> bytes:
    """Return the content of an archive, which is the same for the same entries."""
    import zipfile

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in sorted(entries):
            archive.writestr(zipfile.ZipInfo(name), entries[name], zipfile.ZIP_DEFLATED)
    return content.getvalue()
