"""The `prune` and `keep` settings.

never_run.py         at every level: leaving out, and stripping, what no app runs
choice.py            which distributions stay, and why
own_imports.py       what the app's own code imports
whole.py             adding all of each distribution that stays
standard_library.py  what of Python's own library stays
libraries_used.py    what the runs did with native libraries
families.py          the libraries that stay or go together
dropping.py          taking out what goes, and putting stubs in
stubs.py             building a stub
summary.py           telling the author, and the running app, what has gone
"""

from .choice import Choice, choose
from .dropping import drop_pruned_distributions, drop_unused_files
from .never_run import drop_what_no_app_runs, is_stripped, is_unused, strip_in_place, stripped_copy
from .summary import pruned_files, pruned_imports, report_dropped, unused_distributions, warn_of_dropped_imports
from .whole import add_what_is_kept, kept_modules

__all__ = [
    "Choice",
    "add_what_is_kept",
    "choose",
    "drop_pruned_distributions",
    "drop_unused_files",
    "drop_what_no_app_runs",
    "is_stripped",
    "is_unused",
    "kept_modules",
    "pruned_files",
    "pruned_imports",
    "report_dropped",
    "strip_in_place",
    "stripped_copy",
    "unused_distributions",
    "warn_of_dropped_imports",
]
