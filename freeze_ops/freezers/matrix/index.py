"""Static pages that let pip install a folder of wheels from any web server."""

from __future__ import annotations

import html
import os
from pathlib import Path
from urllib.parse import quote

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from ...errors import SettingsError
from ...files import file_digest, write_atomically

_PAGE = '<!DOCTYPE html>\n<html><head><meta charset="utf-8"><title>Wheels</title></head><body>\n{}</body></html>\n'
_START = _PAGE.partition("{}")[0].encode()


def check_index_is_ours(folder: Path) -> None:
    """Refuse a folder where the index would take the place of someone else's page."""
    for page in (folder / "index.html", folder / "simple/index.html", *folder.glob("simple/*/index.html")):
        if os.path.lexists(page) and not (page.is_file() and page.read_bytes().startswith(_START)):
            raise SettingsError(
                f"{page} is not a page that freeze-ops wrote.\nNothing was changed. Choose another --out."
            )


def write_index(folder: Path) -> Path:
    """List every wheel in a folder: in index.html for --find-links, and under simple/ for --extra-index-url."""
    check_index_is_ours(folder)
    links: dict[str, dict[str, str]] = {}
    for wheel in sorted(folder.glob("*.whl")):
        try:
            project = parse_wheel_filename(wheel.name)[0]
        except InvalidWheelFilename:
            continue
        links.setdefault(project, {})[wheel.name] = f"{quote(wheel.name)}#sha256={file_digest(wheel)}"

    every_link: dict[str, str] = {}
    for name, wheels in links.items():
        every_link |= wheels
        _write_page(folder / "simple" / name, {text: f"../../{target}" for text, target in wheels.items()})
    _write_page(folder / "simple", {name: f"{name}/" for name in links})
    _write_page(folder, every_link)
    return folder / "index.html"


def _write_page(folder: Path, links: dict[str, str]) -> None:
    lines = [f'<a href="{html.escape(target)}">{html.escape(text)}</a><br>\n' for text, target in links.items()]
    write_atomically(folder / "index.html", _PAGE.format("".join(lines)).encode())
