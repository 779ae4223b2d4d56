"""From a selection of ops to a pack. build.py tells the story.

This package knows the libraries only as `Integration`s, which the `BuildContext` is given.
"""

from .audit import AuditError
from .build import BuiltPack, build_named_op, build_pack, empty_pack
from .build_context import BuildContext, stated_wants
from .catalog import Catalog
from .context import FLAG_MARKERS, Context
from .integration import Integration, Switches
from .narrowing import warn_if_narrowed
from .output import LIBRARIES, CompileError, open_prebuilt
from .probe import run_probe
from .recipe import OpPlan, Recipe, Shortcut, Target, Unbuildable, VariantPlan
from .wants import Need, Want, with_stated_provider

__all__ = [
    "FLAG_MARKERS",
    "LIBRARIES",
    "AuditError",
    "BuildContext",
    "BuiltPack",
    "Catalog",
    "CompileError",
    "Context",
    "Integration",
    "Need",
    "OpPlan",
    "Recipe",
    "Shortcut",
    "Switches",
    "Target",
    "Unbuildable",
    "VariantPlan",
    "Want",
    "build_named_op",
    "build_pack",
    "empty_pack",
    "open_prebuilt",
    "run_probe",
    "stated_wants",
    "warn_if_narrowed",
    "with_stated_provider",
]
