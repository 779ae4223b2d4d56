"""A release of a library that is newer than freeze-ops has been run with."""

import sys

import pytest

from freeze_ops.config import load_settings
from freeze_ops.errors import BuildError
from freeze_ops.freezers.pyinstaller import private_names
from freeze_ops.installed import Package, missing_names
from freeze_ops.integrations import PROVING_VARIABLE, integrations_of, libraries, open_context
from freeze_ops.record import Evidence
from freeze_ops.reporter import Reporter
from freeze_ops.runtime import adapters


@pytest.fixture
def newer_torch(monkeypatch):
    monkeypatch.setattr(Package, "is_newer_than_run", property(lambda package: package.library.name == "torch"))


@pytest.mark.parametrize("name", list(adapters.ADAPTERS))
def test_the_installed_release_has_every_name_that_an_adapter_lists(name):
    library = {library.name: library for library in libraries()}.get(name)
    if library is not None and library.find() is None:
        pytest.skip(f"needs {name}")
    names = adapters.find(name).private_names
    assert len(names) >= 5 and missing_names(names) == []


def test_a_name_counts_only_with_its_parameters():
    there = ["shutil:copy(src, dst)", "shutil:gone | shutil:Error.args"]
    changed = ["shutil:copy(dst, src)", "shutil:copy(source)", "shutil:gone", "no_such_module:copy"]
    assert missing_names([*there, *changed]) == changed


@pytest.mark.slow
def test_where_the_names_hold_it_warns_once_and_goes_on(tiny, command, newer_torch):
    said = command("prebuild")
    assert said.count("has not been run with torch") == 1 and "All that it patches is still there" in said


def test_where_one_is_gone_that_feature_is_off_and_an_app_that_needs_it_is_refused(
    tiny, command, newer_torch, monkeypatch
):
    monkeypatch.setattr(adapters.find("inductor"), "private_names", ("shutil:gone",))
    assert "cannot answer torch.compile's loads. That is off" in command("prebuild")
    assert tiny.manifest.adapters_off == ("inductor",)
    with pytest.raises(BuildError, match="this app needs that"):
        open_context(load_settings(tiny.root), Reporter()).check_adapters(["inductor"])


def test_its_kernels_ship_only_from_a_build_that_proves_them(tiny, newer_torch, monkeypatch):
    def wants():
        context = open_context(load_settings(tiny.root), Reporter())
        (inductor,) = (each for each in integrations_of(context) if each.name == "inductor")
        return [want.name for want in inductor.stated_wants(Evidence(uses_torch_compile=True))]

    assert wants() == []
    monkeypatch.setenv(PROVING_VARIABLE, "1")
    assert wants() == ["inductor:all"]


def test_a_name_that_pyinstaller_has_moved_is_a_message(monkeypatch):
    private_names.check_private_names.__wrapped__()
    monkeypatch.delattr(sys.modules["PyInstaller.building.build_main"].Analysis, "_GUTS")
    monkeypatch.delattr("PyInstaller.building.datastruct.Target._GUTS")
    with pytest.raises(SystemExit, match=r"Analysis\._GUTS, which freeze-ops patches"):
        private_names.check_private_names.__wrapped__()
