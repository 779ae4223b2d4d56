"""A large file that a rebuild takes from the last bundle is always what a fresh copy would be."""

import os
import random
import shutil

import pytest

from freeze_ops.freezers import reuse


@pytest.mark.parametrize("seed", range(5))
def test_random_changes_give_what_a_copy_gives(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(reuse, "LEAST_BYTES", 4)
    chance = random.Random(seed)
    source, other, dist = tmp_path / "source", tmp_path / "other", tmp_path / "dist"
    for path in (source, other):
        path.write_bytes(chance.randbytes(8))

    def edit_and_keep_the_date(path):
        before = path.stat()
        while path.stat().st_ctime_ns == before.st_ctime_ns:
            path.write_bytes(chance.randbytes(8))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def edit_the_last_copy():
        (dist / "file").write_bytes(chance.randbytes(8))
        os.utime(dist / "file", ns=(0, chance.getrandbits(50)))

    changes = [
        lambda: edit_and_keep_the_date(source),
        lambda: os.replace(shutil.copy2(other, tmp_path / "swap"), source),
        edit_the_last_copy,
        lambda: (dist / "file").unlink(),
        lambda: (tmp_path / "notes").write_text("damaged"),
    ]
    for number in range(40):
        is_unchanged = number > 0 and chance.random() < 0.4
        if number > 0 and not is_unchanged:
            chance.choice(changes)()
        new = tmp_path / f"new{number}"
        new.mkdir()
        reuse.Copier(new, [tmp_path / "absent", dist], tmp_path / "notes").copy(source, new / "file")
        assert (new / "file").read_bytes() == source.read_bytes()
        assert (new / "file").stat().st_nlink == (2 if is_unchanged else 1)
        shutil.rmtree(dist, ignore_errors=True)
        new.rename(dist)
