"""What goes with a bundle to a customer: its notices, its bill of materials, and its archive."""

from __future__ import annotations

from ..bundling import Bundle
from .archive import FORMATS, check_can_write, write_archive
from .notices import NOTICES, Notices, notices_beside, write_notices

__all__ = [
    "FORMATS",
    "NOTICES",
    "Notices",
    "bill_of_materials",
    "check_can_write",
    "notices_beside",
    "write_archive",
    "write_notices",
]


def bill_of_materials(bundle: Bundle) -> str:
    from . import sbom  # CycloneDX's library is slow to import, and no other command needs it

    return sbom.bill_of_materials(bundle)
