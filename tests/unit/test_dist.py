"""`build` replaces what a build wrote in dist/, and nothing else."""

from support import Project, snapshot

from freeze_ops.freezers import Dist
from freeze_ops.reporter import Reporter


def put(folder, files):
    for name, text in files.items():
        Project(folder / "new").write(name, text)
    Dist(folder / "dist", Reporter()).put(folder / "new/app")
    return {name: text.decode() for name, text in snapshot(folder / "dist").items() if not name.startswith(".")}


def test_the_users_files_stay_or_are_set_aside(tmp_path):
    put(tmp_path, {"app/app": "1", "app/_internal/old": "1", "app/_internal/preset": "1"})
    for name in ("NOTES.txt", "out/model.txt", "_internal/preset", "_internal/added"):
        Project(tmp_path / "dist/app").write(name, "the user's")
    assert put(tmp_path, {"app/app": "2", "app/_internal/preset": "2"}) == {
        "app/app": "2",
        "app/_internal/preset": "2",
        "app/NOTES.txt": "the user's",
        "app/out/model.txt": "the user's",
        "app.kept-1/_internal/preset": "the user's",
        "app.kept-1/_internal/added": "the user's",
    }


def test_a_bundle_that_something_else_made_loses_only_what_the_new_one_has_too(tmp_path):
    for name in ("app", "_internal/same"):
        Project(tmp_path / "dist/app").write(name, "1")
    found = put(tmp_path, {"app/app": "2", "app/_internal/same": "1"})
    assert found == {"app/app": "2", "app/_internal/same": "1", "app.kept-1/app": "1"}


def test_a_single_file_and_a_folder_take_each_others_place(tmp_path):
    put(tmp_path, {"app": "1"})
    assert put(tmp_path, {"app/app": "2"}) == {"app/app": "2"}
    Project(tmp_path / "dist/app").write("NOTES.txt", "the user's")
    assert put(tmp_path, {"app": "3"}) == {"app": "3", "app.kept-1/app/NOTES.txt": "the user's"}
