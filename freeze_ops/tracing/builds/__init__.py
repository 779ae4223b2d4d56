"""Turning the compilers that a run's packages started by themselves into ops, and into commands to answer.

seen.py         what the journals say that each command and compiler did
arguments.py    reading a compiler's command line
paths.py        what each path of a build is: generated, a package's, or the machine's
recipes.py      from the steps that led to a library to its op
commands.py     from a command to the form in which a bundle will know it again
used_builds.py  all of that for one run, with the warnings
leftovers.py    finding binaries that an earlier run built, so that the run can be done again without them
"""

from .leftovers import Leftovers, find_leftovers
from .used_builds import PackageWarning, UsedBuilds, forget_files, name_of_package

__all__ = ["Leftovers", "PackageWarning", "UsedBuilds", "find_leftovers", "forget_files", "name_of_package"]
