"""The trace record: what each traced run of an app used. It is committed, so it holds no path of one machine."""

from .evidence import Dependencies, Evidence, GeneratedFile, KeptText, NeededFile, Quote, TracedLoad, Unit
from .file import read_record, write_record
from .generated import generated_file, read_generated, write_generated
from .merging import merge
from .model import CALLS, COMMAND_LINE, DECLARED, OLDER_FORMAT, Record, RecordedRun
from .models import Model, ModelFile
from .portable_paths import GENERATED, GENERATED_PLACEHOLDER, PortablePaths
from .usage import AND_BELOW, FROM_WORKING_FOLDER, Usage, distribution_entries, is_module_name

__all__ = [
    "AND_BELOW",
    "CALLS",
    "COMMAND_LINE",
    "DECLARED",
    "FROM_WORKING_FOLDER",
    "GENERATED",
    "GENERATED_PLACEHOLDER",
    "OLDER_FORMAT",
    "Dependencies",
    "Evidence",
    "GeneratedFile",
    "KeptText",
    "Model",
    "ModelFile",
    "NeededFile",
    "PortablePaths",
    "Quote",
    "Record",
    "RecordedRun",
    "TracedLoad",
    "Unit",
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
