"""A run destroys no results: what it replaces moves to results/.earlier/."""

import errno
import itertools
import os
import random
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

from support import ROOT, best, contents, work_done, wrap_compiler
from tilesweep.core.errors import UserError
from tilesweep.stages.job import STAGES
from tilesweep.stages.publish import publish
from tilesweep.stages.work.run import claim
from tilesweep.stages.work.workspace import Workspace
from tilesweep.store.results import damage_in
from user import command

OTHER = {"shapes": "64x64x64"}


def earlier(folder):
    return sorted((folder.parent / ".earlier").glob("*"))


def add_own_files(folder):
    for name in ("export/.git/HEAD", "export/Makefile", "sources/mine.cpp", "logs/x", "notes.txt"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("mine")
    return contents(folder)


@pytest.fixture
def unpublished(sweep, monkeypatch):
    """Run a sweep up to its last stage, and return its workspace."""

    def run(**changes):
        reached = []
        with monkeypatch.context() as patch:
            patch.setitem(STAGES, "publish", reached.append)
            sweep(**changes)
        return reached[0]

    return run


@pytest.mark.parametrize("changes", [OTHER, {"device": "none"}], ids=["shapes", "no device"])
def test_the_replaced_sweep_is_kept_whole_with_the_users_files(sweep, changes):
    before = add_own_files(folder := sweep())
    sweep(**changes)
    (kept,) = earlier(folder)
    assert re.fullmatch(r"a2-\d{8}T\d{6}Z", kept.name)
    assert contents(kept) == before
    assert not (kept / ".work").exists()
    assert b"mine" not in contents(folder).values()
    assert not damage_in(folder)


@pytest.mark.long
def test_a_sweep_in_which_nothing_works_keeps_the_good_one(sweep, monkeypatch):
    before = contents(folder := sweep())
    wrap_compiler(monkeypatch, "for source in sources: source.write_text('#error spoilt')")
    with pytest.raises(UserError, match="No kernel worked"):
        sweep()
    assert list(map(contents, earlier(folder))) == [before]


@pytest.mark.long
def test_every_command_opens_a_kept_sweep(sweep, tmp_path):
    sweep()
    (kept,) = earlier(folder := sweep(**OTHER))
    for arguments in (
        ["best", kept, "96x80x160"],
        ["report", kept, "--out", tmp_path / "kept.html"],
        ["export", kept, "--out", tmp_path / "export"],
        ["reproduce", kept, "--check-only"],
        ["compare", kept, kept],
    ):
        assert command(*arguments)[0] == 0
    assert list(best(folder)["m"]) == [64]


@pytest.mark.long
def test_each_replaced_sweep_gets_a_place_of_its_own(sweep):
    for m in (16, 32, 48):
        folder = sweep(shapes=f"{m}x64x64", device="none")
    assert [best(each)["m"][0] for each in (*earlier(folder), folder)] == [16, 32, 48]


@pytest.mark.long
def test_work_done_again_with_the_same_outcome_keeps_no_copy(sweep):
    before = add_own_files(folder := sweep())
    shutil.rmtree(folder / ".work")
    assert work_done(sweep()) == (0, 6, 0, 6)
    assert not earlier(folder)
    assert not damage_in(folder)
    assert contents(folder) | {"manifest.json": b""} == before | {"manifest.json": b""}


@pytest.mark.parametrize("edited", ["best.csv", "sources/*"])
@pytest.mark.long
def test_an_edited_table_or_source_is_kept_when_it_is_put_right(sweep, edited):
    next((folder := sweep()).glob(edited)).write_text("mine")
    before = contents(folder)
    assert not damage_in(sweep())
    assert list(map(contents, earlier(folder))) == [before]


def test_a_lost_history_comes_back_with_its_checksum(sweep):
    folder = sweep()
    shutil.rmtree(folder / ".work")
    (folder / "history.parquet").unlink()
    assert not damage_in(sweep())
    assert not earlier(folder)


def test_older_results_are_kept_with_files_that_they_do_not_list(sweep, tmp_path):
    folder = shutil.copytree(ROOT / "tests/released/format-1", tmp_path / "out/a2")
    (folder / "export").mkdir()
    for name in ("workload.csv", "export/mine.h"):
        (folder / name).write_text("mine")
    before = contents(folder)
    assert list(map(contents, earlier(sweep()))) == [before]


def test_files_put_in_the_folder_before_its_first_sweep_stay(sweep, tmp_path):
    (tmp_path / "out/a2").mkdir(parents=True)
    (tmp_path / "out/a2/notes.txt").write_text("mine")
    assert (sweep() / "notes.txt").read_text() == "mine"
    assert not earlier(tmp_path / "out/a2")


def test_a_link_to_another_disk_stays_a_link(sweep, tmp_path):
    for folder in (real := tmp_path / "disk/tuning", tmp_path / "out"):
        folder.mkdir(parents=True)
    (tmp_path / "out/a2").symlink_to(real)
    before = contents(sweep())
    assert sweep(**OTHER).is_symlink()
    assert list(best(real)["m"]) == [64]
    assert list(map(contents, earlier(real))) == [before]


def test_results_on_a_mount_point_are_refused_before_any_work(sweep, monkeypatch):
    before = contents(folder := sweep())
    monkeypatch.setattr(Path, "is_mount", lambda path: path == folder)
    monkeypatch.setitem(STAGES, "probe", pytest.fail)
    with pytest.raises(UserError, match="it is a mount point"):
        sweep(**OTHER)
    assert contents(folder) == before


@pytest.mark.long
def test_results_that_cannot_be_moved_stay_and_the_same_command_ends_the_job(sweep, monkeypatch):
    before, rename = contents(folder := sweep()), Path.rename

    def refuse(path, target):
        if target.parent.name == ".earlier":
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
        return rename(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", refuse)
        with pytest.raises(UserError, match="Its results are as they were"):
            sweep(**OTHER)
    assert contents(folder) == before
    assert list(map(contents, earlier(sweep(**OTHER)))) == [before]


def publish_until_killed(work, steps):
    """Have a child get kill -9 before so many changes to files. Return whether it did."""
    if not (child := os.fork()):
        count = itertools.count()
        changes = ("os.rename", "os.mkdir", "os.remove", "os.rmdir", "shutil.copyfile")

        def kill_in_time(event, _):
            if event in changes and next(count) == steps:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(kill_in_time)
            # It reads Parquet, whose threads a fork has lost.
            sys.modules[publish.__module__].check_all_worked = lambda _: None
            publish(work)
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.long
def test_a_kill_at_any_moment_of_publishing_leaves_the_old_results_whole(
    sweep, unpublished, tmp_path
):
    before = add_own_files(sweep())
    fingerprint = unpublished(**OTHER).root.name
    places, moments = [], random.Random(0)

    def kill_at(steps):
        shutil.rmtree(copy := tmp_path / "copy", ignore_errors=True)
        work = Workspace.named("a2", fingerprint, shutil.copytree(tmp_path / "out", copy))
        killed = publish_until_killed(work, steps)
        folders = [work.published, *earlier(work.published)]
        (place,) = [folder for folder in folders if contents(folder) == before]
        places.append((place == work.published, (copy / ".a2.new").exists()))
        with claim(work.published):
            publish(work)
        assert list(map(contents, earlier(work.published))) == [before]
        assert list(best(work.published)["m"]) == [64]
        assert not damage_in(work.published)
        assert sorted(path.name for path in copy.iterdir()) == [".earlier", "a2"]
        return killed

    # Seeded leaps, and then each step of the leap that passed the renames.
    leaps = [0]
    while kill_at(leaps[-1]) and places[-1] != (False, False):
        leaps.append(leaps[-1] + moments.randint(8, 16))
    for steps in range(leaps[-3], leaps[-1]):
        kill_at(steps)
    assert set(places) == set(itertools.product((True, False), repeat=2))
