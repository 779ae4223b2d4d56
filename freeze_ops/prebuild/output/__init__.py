"""From binaries to a pack on disk."""

from .assemble import Assembler, CompileError
from .pack_folder import LIBRARIES, cached_pack_folder, check_writable, write_pack
from .prebuilt import open_prebuilt

__all__ = [
    "LIBRARIES",
    "Assembler",
    "CompileError",
    "cached_pack_folder",
    "check_writable",
    "open_prebuilt",
    "write_pack",
]
