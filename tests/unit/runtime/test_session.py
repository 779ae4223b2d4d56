import pytest

from freeze_ops import OpUnavailableError
from freeze_ops.pack import MANIFEST, BuiltFor, Failure, Manifest, Op, Signature, dump_manifest
from freeze_ops.runtime import Session

TRACED = Signature()
OPS = (
    Op("adam", "builtin"),
    Op("adam", "deepspeed"),
    Op("Mine", "project"),
    Op("alone", "project", signature=TRACED),
    Op("twice", "project", signature=TRACED),
    Op("twice", "project", signature=Signature(cflags=("-O1",))),
    Op("broken", "project", signature=TRACED, failure=Failure("OSError", "no")),
)


@pytest.fixture
def pack(tmp_path, fresh_runtime):
    (tmp_path / MANIFEST).write_bytes(dump_manifest(Manifest(BuiltFor("linux", "x86_64", "cpython-311"), OPS)))
    return tmp_path


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("adam", "deepspeed:adam"),
        ("BUILTIN:Adam", "builtin:adam"),
        ("mine", "project:Mine"),
        ("alone", "project:alone"),
    ],
)
def test_what_a_name_finds(pack, name, found):
    assert Session(pack).find(name, traced=True).full_name == found


@pytest.mark.parametrize("name", ["absent", "project:adam", "twice", "broken"])
def test_a_name_that_means_no_one_op(pack, name):
    assert not Session(pack).holds(name)
    with pytest.raises(OpUnavailableError, match=f"'{name}' is not in this app, which holds: Mine, adam, alone"):
        Session(pack).find(name, traced=True)


def test_a_library_that_asks_by_name_never_gets_a_traced_op(pack):
    with pytest.raises(OpUnavailableError):
        Session(pack).find("alone")
    assert [len(Session(pack).traced(name).ops) for name in ("twice", "Twice", "adam")] == [2, 0, 0]


def test_a_miss_is_logged_once_and_compiled_only_if_not_strict(pack, caplog):
    def miss():
        raise OpUnavailableError("not here")

    for _ in range(2):
        with pytest.raises(OpUnavailableError):
            Session(pack).answer("a", miss, jit=lambda: "compiled")
    assert caplog.text.count("not here") == 1
    assert Session(pack, strict=False).answer("b", miss, jit=lambda: "compiled") == "compiled"
