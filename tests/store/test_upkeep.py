"""`tilesweep cache`, and a cache that several users share."""

import os
import stat
import time

import pytest

from tilesweep.core.errors import UserError
from tilesweep.store import upkeep
from tilesweep.store.cache import Cache
from user import command

DAY_S = 86400


@pytest.fixture
def filled(tmp_path):
    """Three libraries of 1 KiB and three journals, last used 30, 20 and 10 days ago."""
    cache, built = Cache(tmp_path / "cache"), tmp_path / "built.so"
    (tmp_path / "cache").mkdir()
    digests = []
    for days in (30, 20, 10):
        built.write_bytes(bytes([days]) * 1024)
        digests.append(cache.add_library(built))
        journal = cache.journal(f"measurements-{days}")
        for key in "ab":
            journal.append(key, {"days": days})
        for path in (cache.library_path(digests[-1]), *cache.journals.glob(f"*-{days}/*")):
            os.utime(path, (time.time() - days * DAY_S,) * 2)
    return tmp_path / "cache", digests


def run(folder, *arguments):
    return command("cache", *arguments, f"cache_dir={folder}")


def left(folder):
    libraries = sorted(path.read_bytes()[0] for path in folder.rglob("*.so"))
    return libraries, sorted(int(path.parent.name[-2:]) for path in folder.rglob("*.log"))


def test_it_shows_what_is_there(filled):
    output = " ".join(run(filled[0])[1].split())
    assert "in 6 files 3 libraries 3.0 KiB in 3 files" in output
    assert "6 measurements" in output


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        (["--older-than", "15d"], ([10], [10])),
        (["--older-than", "15d", "--dry-run"], ([10, 20, 30], [10, 20, 30])),
        (["--max-size", "2.5K"], ([10, 20], [10, 20, 30])),
        (["--max-size", "100B"], ([], [10, 20])),
        (["--max-size", "1.5KiB", "--older-than", "25d"], ([10], [10, 20])),
    ],
)
def test_pruning(filled, flags, kept):
    (filled[0] / "notes.txt").write_text("someone's")
    assert run(filled[0], "prune", *flags)[0] == 0
    assert left(filled[0]) == kept
    assert (filled[0] / "notes.txt").exists()


def test_what_a_running_sweep_has_used_is_spared(filled):
    folder, digests = filled
    with Cache(folder).in_use():
        assert Cache(folder).has_library(digests[0])
        assert Cache(folder).journal("measurements-20").latest(["a"])
        assert "running sweep" in run(folder, "prune", "--max-size", "0")[1]
        assert left(folder) == ([30], [20])
    run(folder, "prune", "--max-size", "0")
    assert left(folder) == ([], [])


def test_so_is_what_a_sweep_uses_after_pruning_has_begun(filled, monkeypatch):
    folder, digests = filled
    listed = upkeep.list_items(Cache(folder))
    monkeypatch.setattr(upkeep, "list_items", lambda _: listed)
    assert Cache(folder).has_library(digests[0])
    run(folder, "prune", "--max-size", "0")
    assert left(folder) == ([30], [])


def test_verifying_finds_damage_and_repairing_keeps_the_rest(filled):
    folder, digests = filled
    assert run(folder, "verify")[0] == 0
    Cache(folder).library_path(digests[0]).write_bytes(b"half")
    (journal,) = folder.glob("v1/journals/*-10/*")
    before = Cache(folder).journal("measurements-10").latest(["a"])
    journal.write_bytes(journal.read_bytes()[:-5])

    status, output = run(folder, "verify")
    assert (status, digests[0] in output, "1 of its 2 lines" in output) == (1, True, True)
    assert [run(folder, "verify", *flags)[0] for flags in (["--repair"], [])] == [0, 0]
    assert left(folder) == ([10, 20], [10, 20, 30])
    assert Cache(folder).journal("measurements-10").latest("ab") == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["prune"], "Say what to prune"),
        (["prune", "--max-size", "20"], "give a number and a unit"),
        (["prune", "--older-than", "30"], "give a number and a unit"),
        (["--older-than", "1d"], "are for 'tilesweep cache prune'"),
        (["prun"], "Did you mean 'prune'"),
    ],
)
def test_bad_input_removes_nothing(filled, arguments, words):
    with pytest.raises(UserError, match=words):
        run(filled[0], *arguments)
    assert left(filled[0]) == ([10, 20, 30], [10, 20, 30])


@pytest.mark.parametrize(("folder_mode", "file_mode"), [(0o770, 0o660), (0o700, 0o600)])
def test_entries_take_the_folders_permissions_and_not_the_umask(tmp_path, folder_mode, file_mode):
    folder, built = tmp_path / "cache", tmp_path / "built.so"
    folder.mkdir()
    folder.chmod(folder_mode)
    built.write_bytes(b"library")
    Cache(folder).add_library(built)
    Cache(folder).journal("group").append("key", {})
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in folder.rglob("*")}
    assert modes == {(True, folder_mode), (False, file_mode)}


@pytest.mark.parametrize(
    "arguments",
    [["prune", "--max-size", "0"], ["prune", "--older-than=1d"], ["verify", "--repair"]],
)
def test_files_that_no_sweep_wrote_are_left_alone(filled, arguments):
    names = ["libraries/libmine.so", "libraries/.notes.tmp", "running/README"]
    names += ["journals/training/run.log", "journals/measurements-10/2026-01-01.log"]
    theirs = [filled[0] / "v1" / name for name in names]
    for path in theirs:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
        os.utime(path, (0, 0))
    assert run(filled[0], *arguments)[0] == 0
    assert [path.read_text() for path in theirs] == ["mine"] * len(names)
