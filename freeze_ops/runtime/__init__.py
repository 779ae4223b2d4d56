"""The run side: standard library only, and relative imports only, so that a wheel can carry a copy.

A load goes this way: a library calls its loader, its adapter asks the `Session` for the op, `choose`
picks the variant for this `Host`, and `load_variant` opens it.

Starting only puts a finder on ``sys.meta_path``. The manifest is read, and everything else here is
imported, when a library that we patch is. The modules that do run at start-up import neither typing
nor __future__, which would cost every app a millisecond or more.
"""

import os
import sys

from . import adapters, imports
from .locks import NoForks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence
    from typing import Any

    from . import as_installed, callers, commands, pruned, replay
    from .adapters.base import Tracer
    from .calls import Call, import_roots, place_of
    from .file_functions import replace_open
    from .gpu import visible_gpu
    from .processes import SELFCHECK_VARIABLE
    from .session import LoadedOp, Session
    from .state import holding
    from .systems import SYSTEM
    from .truncation import is_whole_binary
    from .verify.report import PLAIN_VARIABLE, REPORT_VARIABLE

# What the build side uses, with the module that is imported when it is first asked for.
_ON_DEMAND = {
    "Call": "calls",
    "import_roots": "calls",
    "place_of": "calls",
    "replace_open": "file_functions",
    "visible_gpu": "gpu",
    "LoadedOp": "session",
    "Session": "session",
    "SYSTEM": "systems",
    "Tracer": "adapters.base",
    "holding": "state",
    "is_whole_binary": "truncation",
    "PLAIN_VARIABLE": "verify.report",
    "REPORT_VARIABLE": "verify.report",
    "SELFCHECK_VARIABLE": "processes",
}
__all__ = [
    "FOLDER_MARKER",
    "HOME_FOLDER",
    "MODELS_FOLDER",
    "NAMES_FILE",
    "PLAIN_VARIABLE",
    "PROGRAMS_FOLDER",
    "PROGRAMS_LIBRARIES",
    "REPORT_VARIABLE",
    "SELFCHECK_VARIABLE",
    "SITE_FOLDER",
    "SYSTEM",
    "Call",
    "LoadedOp",
    "NoForks",
    "Session",
    "Tracer",
    "adapters",
    "as_installed",
    "bundled_pack",
    "callers",
    "commands",
    "current",
    "holding",
    "import_roots",
    "imports",
    "install",
    "is_frozen",
    "is_started",
    "is_whole_binary",
    "place_of",
    "pruned",
    "replace_open",
    "replay",
    "start",
    "start_frozen",
    "visible_gpu",
]

# In a bundle, the list of what it has in name only, and the file that holds an empty folder open.
NAMES_FILE = "freeze_ops_names"
FOLDER_MARKER = "freeze_ops_folder"
# Its folders of programs and of libraries for those alone, and the one in which a module can seem to be installed.
PROGRAMS_FOLDER = "bin"
PROGRAMS_LIBRARIES = "freeze_ops_libraries"
SITE_FOLDER = "site-packages"
# Its folders of models, and of files from the author's home folder.
MODELS_FOLDER = "freeze_ops_models"
HOME_FOLDER = "freeze_ops_home"

_pack: "str | None" = None
_bundled_pack: "str | None" = None
_strict = True
_session: "Session | None" = None


def start(pack: str, packages: "Iterable[str]" = (), *, strict: bool = True) -> None:
    """Answer the libraries' loaders from a pack. Unless `strict`, they may still compile what it lacks.

    `packages` are those that the manifest has a replay for.
    """
    global _pack, _strict, _session
    was_started = is_started()
    _pack, _strict, _session = pack, strict, None
    if not was_started:
        adapters.start_on_import()
    for package in packages:
        imports.before(package, _start_replay)


def start_frozen(
    pack: str,
    scripts: "Sequence[str]",
    packages: "Iterable[str]" = (),
    *,
    compiled: bool = False,
    working_files: "Sequence[tuple[str, str]]" = (),
    children: "Mapping[str, str] | None" = None,
    has_programs: bool = False,
    zip_files: "Sequence[str]" = (),
    in_site_packages: "Sequence[str]" = (),
    home_files: "Sequence[str]" = (),
    models: "Sequence[Mapping[str, Any]]" = (),
    pruned_imports: "Mapping[str, str] | None" = None,
    has_all_that_ran: bool = False,
) -> None:
    """Start in a bundle. A freezer calls this before the entry script, whose file name is among `scripts`.

    `compiled` says that the script is machine code, so that no interpreter hook sees it start.
    `working_files` are bundled files that the app opens by a relative path, each as (that path, its place).
    `children`, in an app with a record, are what child Pythons ran. A console script has its "module:function".
    `has_programs` says that there are some in bin/. `zip_files` are the places of those that modules come from, and
    `in_site_packages` the modules that look for that name in their own path. `home_files` are what `include-files`
    names under the home folder, and `models` have the fields of a BundledModel.
    `pruned_imports` are the packages that `prune` dropped. With `has_all_that_ran`, no traced run imported one.
    """
    global _bundled_pack
    from . import as_installed, filenames, processes
    from .processes import programs

    processes.answer_if_standing_in()
    _bundled_pack = pack
    filenames.make_absolute()
    start(pack, packages)
    programs.start(os.path.dirname(pack), children or {}, has_programs)
    # It has the same suffix as the pack, where several programs share a folder.
    names_file = os.path.join(os.path.dirname(pack), NAMES_FILE + pack.rpartition("_pack")[2])
    if os.path.exists(names_file):
        from . import name_only

        name_only.start(names_file)
    if working_files:
        from . import replay

        replay.serve_from_bundle(os.path.dirname(pack), working_files)
    as_installed.start(os.path.dirname(pack), zip_files, in_site_packages)
    if pruned_imports:
        from . import pruned

        pruned.explain_imports(pruned_imports, has_all_that_ran)
    if home_files:
        from .home_files import serve_home_files

        serve_home_files(os.path.join(os.path.dirname(pack), HOME_FOLDER), home_files)
    if models:
        from .models import serve_models

        serve_models(os.path.dirname(pack), models)
    processes.take_over_if_child(scripts, compiled, children)


def install(pack: "str | os.PathLike[str]") -> None:
    """Start at any time in a program's life. A bad pack is an error now, and leaves the present one in place."""
    global _session
    with NoForks():
        from .session import Session

        session = Session(os.path.abspath(pack))
    packages = [replay.package for replay in session.manifest.replays]
    start(str(session.folder), packages)
    _session = session
    for adapter in adapters.started():
        adapter.pack_changed()


def current() -> "Session":
    """Return the open pack, opening it on the first call."""
    global _session
    if _session is None:
        assert _pack is not None, "the runtime has not been started"
        with NoForks():
            from .session import Session

            _session = Session(_pack, strict=_strict)
    return _session


def is_started() -> bool:
    return _pack is not None


def bundled_pack() -> "str | None":
    """Return the folder of the pack that this app was frozen with, if it was."""
    return _bundled_pack


def is_frozen() -> bool:
    """Return whether this is a frozen app, with or without a pack."""
    # Nuitka does not set sys.frozen; it gives each module that it compiles a __compiled__.
    return _bundled_pack is not None or bool(getattr(sys, "frozen", False)) or "__compiled__" in globals()


def _start_replay() -> None:
    from . import replay

    replay.start()


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _ON_DEMAND:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        with NoForks():
            return getattr(imports.by_name(f"{__name__}.{_ON_DEMAND[name]}"), name)
