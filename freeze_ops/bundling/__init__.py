"""What goes into a bundle, whichever freezer asks. It knows the libraries only as integrations.

inventory.py has the list, and each pass adds to it or drops from it. plan.py runs the passes that come before the
freezer's own analysis, and finish.py those that come after. finished/ reads a bundle that has been made.
"""

from ..integrations import Entry, Kind
from .components import THE_APP, THE_FREEZER, Component
from .environment import included_programs
from .final_check import check_bundle, warn_of_modules_lacked
from .finish import finish_inventory
from .finished.bundle import OWN_CODE, PROGRAMS_LIST, SHARED_CODE, Bundle, find_executables, open_app, open_bundle
from .finished.digests import LINK, changes_in, contents_of, write_digests
from .finished.inspect import inspect_bundle, machines_for
from .finished.reasons import Unused
from .home_files import advice_on_home_files, is_included_from_home, may_be_advised_from_home, named_at_home
from .installed_copy import check_installed_copy
from .inventory import Inventory
from .locator import Locator
from .models import find_included_models, name_models
from .modules import reachable_modules, run_side_modules
from .needs import warn_of_needs
from .own_files import included_files, is_excluded, warn_of_files_not_bundled
from .plan import BUILDING_VARIABLE, Plan, plan_freeze
from .pruning import Choice, choose, kept_modules, report_dropped, strip_in_place, stripped_copy
from .suite_runner import unused_runner
from .traced_usage import changed_distributions, find_traced_modules, own_import_roots
from .wording import some_of

__all__ = [
    "BUILDING_VARIABLE",
    "LINK",
    "OWN_CODE",
    "PROGRAMS_LIST",
    "SHARED_CODE",
    "THE_APP",
    "THE_FREEZER",
    "Bundle",
    "Choice",
    "Component",
    "Entry",
    "Inventory",
    "Kind",
    "Locator",
    "Plan",
    "Unused",
    "advice_on_home_files",
    "changed_distributions",
    "changes_in",
    "check_bundle",
    "check_installed_copy",
    "choose",
    "contents_of",
    "find_executables",
    "find_included_models",
    "find_traced_modules",
    "finish_inventory",
    "included_files",
    "included_programs",
    "inspect_bundle",
    "is_excluded",
    "is_included_from_home",
    "kept_modules",
    "machines_for",
    "may_be_advised_from_home",
    "name_models",
    "named_at_home",
    "open_app",
    "open_bundle",
    "own_import_roots",
    "plan_freeze",
    "reachable_modules",
    "report_dropped",
    "run_side_modules",
    "some_of",
    "strip_in_place",
    "stripped_copy",
    "unused_runner",
    "warn_of_files_not_bundled",
    "warn_of_modules_lacked",
    "warn_of_needs",
    "write_digests",
]
