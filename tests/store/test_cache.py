import subprocess
import sys

import pytest

from tilesweep.store.cache import Cache
from tilesweep.store.files import replacing

WRITER = """
import pathlib, sys
from tilesweep.store.cache import Cache
journal = Cache(pathlib.Path(sys.argv[1])).journal("group")
for index in range(25):
    journal.append(f"{sys.argv[2]}-{index}", {"value": index})
"""


def test_writers_do_not_erase_each_other(tmp_path):
    keys = [f"{writer}-{index}" for writer in range(4) for index in range(25)]
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, tmp_path, name]) for name in "0123"]
    assert [writer.wait() for writer in writers] == [0] * 4
    found = Cache(tmp_path).journal("group").read(keys)
    assert found == {key: [{"value": int(key[2:])}] for key in keys}


def test_no_cut_or_changed_byte_gives_a_wrong_record(tmp_path):
    journal = Cache(tmp_path).journal("group")
    records = {"a": {"time": 1.25}, "b": {"text": "tab\tand\nnewline"}}
    for key, record in records.items():
        journal.append(key, record)
    (file,) = tmp_path.rglob("*.log")
    whole = file.read_bytes()
    for at in range(len(whole) - 1):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 3]) + whole[at + 1 :]):
            file.write_bytes(damaged)
            found = journal.read(records)
            assert len(found) < 2
            assert all(found[key] == [records[key]] for key in found)


def test_a_damaged_library_is_a_miss_until_it_is_stored_again(tmp_path):
    built = tmp_path / "built.so"
    built.write_bytes(b"library")
    digest = Cache(tmp_path).add_library(built)
    Cache(tmp_path).library_path(digest).write_bytes(b"libr")
    assert not Cache(tmp_path).has_library(digest)
    Cache(tmp_path).add_library(built)
    assert Cache(tmp_path).has_library(digest)


def test_format_1_is_still_read(tmp_path):
    folder = tmp_path / "v1" / "journals" / "group"
    folder.mkdir(parents=True)
    (folder / "writer.log").write_bytes(b'key\td59362cb\t{"status": "ok"}\n')
    assert Cache(tmp_path).journal("group").read(["key"]) == {"key": [{"status": "ok"}]}


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "table"
    path.write_text("old")

    def write():
        with replacing(path) as temporary:
            temporary.write_text("half")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        write()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
