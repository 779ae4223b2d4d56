"""What goes into a bundle, whichever freezer asks. It knows the libraries only as integrations.

inventory.py has the list, and each pass adds to it or drops from it. plan.py runs the passes that come before the
freezer's own analysis, and finish.py those that come after. finished/ reads a bundle that has been made.
"""

from ..integrations import Entry, Kind
from .environment import included_programs
from .final_check import check_bundle, warn_of_modules_lacked
from .finish import finish_inventory
from .finished.bundle import Bundle, find_executable, open_app, open_bundle
from .finished.inspect import inspect_bundle
from .installed_copy import check_installed_copy
from .inventory import Inventory
from .locator import Locator
from .modules import reachable_modules, run_side_modules
from .needs import warn_of_needs
from .own_files import included_files, is_excluded, warn_of_files_not_bundled
from .plan import Plan, plan_freeze
from .prune import strip_in_place, stripped_copy
from .traced_usage import find_traced_modules, own_import_roots
from .wording import some_of

__all__ = [
    "Bundle",
    "Entry",
    "Inventory",
    "Kind",
    "Locator",
    "Plan",
    "check_bundle",
    "check_installed_copy",
    "find_executable",
    "find_traced_modules",
    "finish_inventory",
    "included_files",
    "included_programs",
    "inspect_bundle",
    "is_excluded",
    "open_app",
    "open_bundle",
    "own_import_roots",
    "plan_freeze",
    "reachable_modules",
    "run_side_modules",
    "some_of",
    "strip_in_place",
    "stripped_copy",
    "warn_of_files_not_bundled",
    "warn_of_modules_lacked",
    "warn_of_needs",
]
