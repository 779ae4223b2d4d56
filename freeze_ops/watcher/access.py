"""What a confined run can do with a path."""

import enum


class Access(str, enum.Enum):
    # It reads and writes the real thing.
    REAL = "real"
    # It sees all of it, and what it writes there goes to a layer that is thrown away.
    SHELTERED = "sheltered"
    # The same, but it sees nothing that was there before.
    HIDDEN = "hidden"
    # A new folder is in its place, which is thrown away too.
    EMPTY = "empty"
    READ_ONLY = "read-only"
    # It is not there, and cannot be made.
    ABSENT = "absent"

    @property
    def is_layered(self) -> bool:
        return self in (Access.SHELTERED, Access.HIDDEN, Access.EMPTY)
