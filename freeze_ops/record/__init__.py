"""The trace record: what the traced runs of an app used. It is committed, so it holds no path of one machine."""

from .file import read_record, write_record
from .generated import generated_file, read_generated, write_generated
from .merging import merge
from .model import GeneratedFile, KeptText, NeededFile, Record, TracedLoad, TracedRun
from .portable_paths import GENERATED, GENERATED_PLACEHOLDER, PortablePaths
from .usage import AND_BELOW, FROM_WORKING_FOLDER, Usage, distribution_entries, is_module_name

__all__ = [
    "AND_BELOW",
    "FROM_WORKING_FOLDER",
    "GENERATED",
    "GENERATED_PLACEHOLDER",
    "GeneratedFile",
    "KeptText",
    "NeededFile",
    "PortablePaths",
    "Record",
    "TracedLoad",
    "TracedRun",
    "Usage",
    "distribution_entries",
    "generated_file",
    "is_module_name",
    "merge",
    "read_generated",
    "read_record",
    "write_generated",
    "write_record",
]
