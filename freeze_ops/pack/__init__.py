"""The pack: the only thing that passes from the build side to the run side.

model.py says what a manifest holds, and manifest.py reads and writes it. The other modules are the
vocabulary that both sides must share: hardware, compiler flags and fingerprints of source text.
"""

from . import digests, flags, schema
from .hardware import CPU_LEVELS, NATIVE, X86_FEATURES, CudaArch, canonical_machine, features_of, levels_of
from .manifest import BUNDLED_PACK, MANIFEST, dump_manifest, locate, parse_manifest, read_manifest
from .model import (
    ACCELERATORS,
    Answer,
    BuiltFor,
    Failure,
    File,
    Input,
    Manifest,
    Op,
    Replay,
    Signature,
    Variant,
)
from .names import check_inside, check_name, fold_name, is_inside, provider_rank, split_name

__all__ = [
    "ACCELERATORS",
    "BUNDLED_PACK",
    "CPU_LEVELS",
    "MANIFEST",
    "NATIVE",
    "X86_FEATURES",
    "Answer",
    "BuiltFor",
    "CudaArch",
    "Failure",
    "File",
    "Input",
    "Manifest",
    "Op",
    "Replay",
    "Signature",
    "Variant",
    "canonical_machine",
    "check_inside",
    "check_name",
    "digests",
    "dump_manifest",
    "features_of",
    "flags",
    "fold_name",
    "is_inside",
    "levels_of",
    "locate",
    "parse_manifest",
    "provider_rank",
    "read_manifest",
    "schema",
    "split_name",
]
