"""What an app needs in its bundle, whichever freezer asks. plan.py tells the story.

This package knows the libraries only as `Integration`s.
"""

from .final_check import check_bundle, displacing_libraries, is_driver_file, links_by_name
from .folder import complete_folder
from .modules import reachable_modules, run_side_modules
from .own_files import included_files, warn_of_files_not_bundled
from .plan import Plan, plan_freeze
from .prune import is_stripped, is_unused, stripped_copy

__all__ = [
    "Plan",
    "check_bundle",
    "complete_folder",
    "displacing_libraries",
    "included_files",
    "is_driver_file",
    "is_stripped",
    "is_unused",
    "links_by_name",
    "plan_freeze",
    "reachable_modules",
    "run_side_modules",
    "stripped_copy",
    "warn_of_files_not_bundled",
]
