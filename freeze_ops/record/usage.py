"""What traced runs used besides ops. docs/reference/formats.md describes the fields."""

from __future__ import annotations

import dataclasses
import re
from dataclasses import dataclass

from ..pack import check_inside

# Ends a listed folder whose subfolders were all listed too.
AND_BELOW = "/**"
# Starts a file that was opened by a path relative to the working folder.
FROM_WORKING_FOLDER = "./"

_MODULE_NAME = re.compile(r"[\w-]+(\.[\w-]+)*")


@dataclass(frozen=True)
class Usage:
    """Each field is a sorted set of strings. A file or folder in a package is given by its place: `package/...`."""

    # The folders, relative to the project, that the app's own code was imported from.
    search_path: tuple[str, ...] = ()
    # The distributions whose modules or metadata were used, each as "name" or "name==version".
    distributions: tuple[str, ...] = ()
    # The names of those whose metadata was asked for.
    metadata: tuple[str, ...] = ()
    # Files and folders inside packages.
    read: tuple[str, ...] = ()
    tested: tuple[str, ...] = ()
    listed: tuple[str, ...] = ()
    # Folders of the app's own that were listed only to find the modules in them.
    searched: tuple[str, ...] = ()
    # Files that were written, and folders, ending in a slash, that were made to write into.
    written: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    # The environment's shared libraries that were called, and those that were loaded and never called.
    # One outside packages is relative to sys.prefix.
    called: tuple[str, ...] = ()
    idle: tuple[str, ...] = ()
    # Files of the project that were read and are not bundled by default, relative to the project.
    # One that ends in / stands for many in that folder.
    not_bundled: tuple[str, ...] = ()
    # Modules that were imported, and modules that were only asked about, as with importlib.util.find_spec.
    modules: tuple[str, ...] = ()
    probed: tuple[str, ...] = ()
    # Modules that an import hook changed, and the places of zip files that modules were imported from.
    rewritten: tuple[str, ...] = ()
    zip_files: tuple[str, ...] = ()
    # What child Pythons ran: "-m MODULE", "-c DIGEST", "script PLACE", or "program NAME" for a console script.
    commands: tuple[str, ...] = ()
    # Files, and listed folders that end in a slash, that lie under sys.prefix and outside packages. Relative to that.
    environment: tuple[str, ...] = ()
    # By name: the system's libraries that were opened, and its programs that were started.
    system_libraries: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    # Files of the system, and of caches under "~/". One that a program of the system read has "PROGRAM: " before it.
    machine_files: tuple[str, ...] = ()
    # Each as "name:port", or as a name alone.
    hosts: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for place in (*self.read, *self.tested, *self.listed, *self.searched, *self.libraries):
            check_inside(place)
        for place in (*self.called, *self.idle):
            check_inside(place)
        for place in (*self.zip_files, *self.environment, *self.system_libraries, *self.programs):
            check_inside(place.removesuffix("/"))
        for name in (*self.found_modules, *self.rewritten):
            if not is_module_name(name):
                raise ValueError(f"{name[:200]!r} is not a module name")

    @property
    def found_modules(self) -> tuple[str, ...]:
        """The modules that a bundle must have for the run to go the same way."""
        return (*self.modules, *self.probed)

    @property
    def versions(self) -> dict[str, str]:
        """The version of each distribution, or "" for one that is being developed in place."""
        versions = {}
        for entry in self.distributions:
            name, _, version = entry.partition("==")
            versions[name] = version
        return versions

    def merged_with(self, later: Usage) -> Usage:
        """Return all that either used. Where a distribution's version differs, the later one holds."""
        fields = {}
        for field in dataclasses.fields(self):
            fields[field.name] = tuple(sorted({*getattr(self, field.name), *getattr(later, field.name)}))
        fields["distributions"] = distribution_entries(self.versions | later.versions)
        fields["probed"] = tuple(sorted(set(fields["probed"]) - set(fields["modules"])))
        fields["idle"] = tuple(sorted(set(fields["idle"]) - set(fields["called"])))
        return Usage(**fields)


def is_module_name(name: str) -> bool:
    return bool(_MODULE_NAME.fullmatch(name))


def distribution_entries(versions: dict[str, str]) -> tuple[str, ...]:
    """Undo `Usage.versions`."""
    return tuple(f"{name}=={versions[name]}".removesuffix("==") for name in sorted(versions))
