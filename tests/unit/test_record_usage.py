"""The `used` part of a trace record, on disk."""

import json

from freeze_ops.record import Record, Usage, read_record, write_record


def test_every_field_survives_being_written(tmp_path):
    used = Usage(
        search_path=("src",),
        distributions=("mine", "theirs==1.5"),
        read=("theirs/data/table.txt",),
        tested=("theirs/marker",),
        listed=("mine/plugins/**",),
        libraries=("theirs/lib/liblate.so",),
        not_bundled=("./words.txt", "data/"),
        modules=("mine", "mine.plugins.first", "theirs.back_end", "wave"),
    )
    path = tmp_path / "record.json"
    write_record(path, Record(used=used))
    assert json.loads(path.read_text())["format"] == 2
    assert read_record(path).used == used
