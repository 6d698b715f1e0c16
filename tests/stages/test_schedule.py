"""What sweeps that run unattended rely on: max_age, previous, time_limit and resuming."""

import time

import pandas as pd
import pytest

from support import (
    ROOT,
    SMALL_SWEEP,
    assert_same_tables,
    best,
    manifest,
    measurements,
    spoil_second_core,
    work_done,
)
from tilesweep.core.errors import UserError
from tilesweep.measure.cards.supervisor import Supervisor
from tilesweep.stages import in_process, plan, publish
from tilesweep.stages.stop import publish_so_far
from tilesweep.stages.work.workspace import Workspace

DAY_NS = 86400 * 10**9
TWO_SHAPES = "96x80x160,40x40x40"


class StoppedError(Exception):
    pass


@pytest.fixture
def stopped_after(sweep, tmp_path, monkeypatch):
    """End a sweep as it starts on one more kernel, and return its workspace."""

    def run(count, **changes):
        usual, left = Supervisor.measure, iter(range(count))

        def measure(*arguments, **options):
            if next(left, None) is None:
                raise StoppedError
            return usual(*arguments, **options)

        with monkeypatch.context() as patch:
            patch.setattr(Supervisor, "measure", measure)
            with pytest.raises(StoppedError):
                sweep(**changes)
        (record,) = tmp_path.glob("out/a2/.work/*/sweep.json")
        return Workspace(record.parent)

    return run


def days_later(monkeypatch, days):
    now_ns = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: now_ns() + days * DAY_NS)
    monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9)


@pytest.mark.long
def test_only_measurements_beyond_max_age_are_taken_again(sweep, monkeypatch):
    sweep()
    days_later(monkeypatch, 2)
    assert work_done(sweep(max_age="3d", shapes=TWO_SHAPES)) == (0, 6, 6, 6)
    days_later(monkeypatch, 2)
    assert work_done(sweep(max_age="3d", shapes=TWO_SHAPES)) == (0, 6, 6, 6)
    assert work_done(sweep(max_age="1d", shapes=TWO_SHAPES)) == (0, 6, 6, 6)
    assert work_done(sweep(max_age="0", shapes=TWO_SHAPES)) == (0, 6, 12, 0)


@pytest.mark.long
def test_a_sweep_with_max_age_0_keeps_its_own_work_for_a_day(sweep, stopped_after, monkeypatch):
    # The first is the default tile, which has no row.
    stopped_after(5, max_age="0")
    assert work_done(sweep(max_age="0"))[2:] == (2, 4)
    stopped_after(5, max_age="0")
    days_later(monkeypatch, 2)
    assert work_done(sweep(max_age="0"))[2:] == (6, 0)


@pytest.mark.long
def test_a_cut_entry_costs_one_row_of_a_resumed_sweep(sweep, stopped_after, cache_dir):
    ten = {"space": SMALL_SWEEP["space"] | {"l1_m": [16, 32, 48, 64, 80]}}
    stopped_after(5, **ten)
    (journal,) = cache_dir.glob("v1/journals/measurements-*/*.log")
    journal.write_bytes(journal.read_bytes()[:-100])
    folder = sweep(**ten)
    assert work_done(folder)[2:] == (7, 3)
    assert list(measurements(folder)["status"]) == ["ok"] * 10


def test_work_whose_libraries_were_pruned_is_discarded_at_the_start(
    sweep, stopped_after, cache_dir
):
    work = stopped_after(2)
    swept = work.sweep()
    in_process.prepare(work, swept)
    assert work.shard_file("built", 0, 0).exists()
    for library in cache_dir.rglob("*.so"):
        library.unlink()
    in_process.prepare(work, swept)
    assert not work.shard_file("built", 0, 0).exists()


@pytest.mark.long
def test_the_previous_winner_is_measured_again_outside_the_space_and_the_cache(sweep):
    old = sweep(name="old", shapes=TWO_SHAPES)
    winner = best(old)["kernel"][0]
    poor = SMALL_SWEEP["space"] | {"l1_m": [48]}
    new = sweep(space=poor, previous=str(old), shapes="96x80x160,8x8x8")
    rows = measurements(new)
    assert winner not in set(pd.read_parquet(new / "candidates.parquet")["kernel"])
    assert (list(rows["m"][rows["kernel"] == winner]), len(rows)) == ([96], 5)
    assert work_done(new)[2:] == (3, 2)
    pd.testing.assert_series_equal(best(new).iloc[0], best(old).iloc[0])
    assert str(old) not in (new / "manifest.json").read_text()


@pytest.mark.long
def test_each_run_measures_them_and_before_anything_else(sweep, stopped_after):
    keys = {"shapes": TWO_SHAPES, "previous": str(sweep(name="old", shapes=TWO_SHAPES))}
    publish_so_far(work := stopped_after(2, **keys, time_limit="1h", max_age="0"))
    assert list(best(work.published)["status"]) == ["ok", "ok"]
    work = Workspace(next(sweep(**keys).glob(".work/*/attempt")).parent)
    assert work.is_published
    in_process.prepare(
        work,
        in_process.resolve(in_process.load_settings(manifest(work.published)["config"] | keys)),
    )
    assert not work.is_published


@pytest.mark.long
def test_a_guided_search_counts_it_in_its_budget_and_a_sweep_may_follow_itself(sweep):
    folder = sweep(space=SMALL_SWEEP["space"] | {"l1_m": [48], "l1_n": [64]})
    winner = best(folder)["kernel"].item()
    rows = measurements(sweep(search="guided", budget=3, previous=str(folder)))
    assert (len(rows), list(rows["round"][rows["kernel"] == winner])) == (3, [0])
    assert work_done(folder)[2:] == (3, 0)


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"family": "gone"}, "there is no family 'gone'"), ({"l1_m": 4096}, "must fit")],
)
def test_a_winner_that_cannot_run_gets_a_note(tmp_path, changes, words):
    table = best(ROOT / "tests/released/format-1")
    table.assign(**changes).to_parquet(tmp_path / "best.parquet")
    resolved = in_process.resolve(
        in_process.load_settings(SMALL_SWEEP | {"previous": str(tmp_path)})
    )
    assert (resolved.rechecks, [words in note for note in resolved.notes]) == ([], [True])


def test_a_name_in_someones_table_never_reaches_a_source(tmp_path):
    table = best(ROOT / "tests/released/format-1")
    table.assign(kernel='x"); system("true').to_parquet(tmp_path / "best.parquet")
    resolved = in_process.resolve(
        in_process.load_settings(SMALL_SWEEP | {"previous": str(tmp_path)})
    )
    assert [each.kernel.name for each in resolved.rechecks] == list(table["kernel"])


def test_at_a_time_limit_every_problem_has_its_best_so_far(sweep, stopped_after, monkeypatch):
    monkeypatch.setattr(plan, "_TIERS", (2, 4))
    limited = {"shapes": TWO_SHAPES, "time_limit": "1h"}
    # Each problem's first two kernels, its default tile and its final check, and one more kernel.
    publish_so_far(work := stopped_after(9, **limited))
    rows = measurements(work.published)
    assert list(rows["status"].value_counts().items()) == [("ok", 5), ("not_run", 3)]
    assert set(rows["source"][rows["status"] == "not_run"]) == {"predicted"}
    assert list(best(work.published)["status"]) == ["ok", "ok"]
    assert (manifest(work.published)["stopped"], work_done(work.published)[2]) == (True, 5)

    finished = sweep(**limited)
    assert (manifest(finished)["stopped"], work_done(finished)[2:]) == (False, (7, 5))
    assert_same_tables(finished, sweep(name="unlimited", shapes=TWO_SHAPES))


@pytest.mark.long
def test_a_winner_that_a_time_limit_left_sampled_is_not_exported(sweep, stopped_after, monkeypatch):
    monkeypatch.setattr("tilesweep.sweep.sweep.is_large", lambda _: True)
    # The six kernels and the default tile, but no full check.
    publish_so_far(work := stopped_after(7, time_limit="1h"))
    assert best(work.published)["verified"].item() < 1
    assert not list(work.published.glob("export/kernels/*"))

    finished = sweep(time_limit="1h")
    assert best(finished)["verified"].item() == 1
    assert len(list(finished.glob("export/kernels/*"))) == 1


@pytest.mark.long
def test_a_time_limit_exports_the_leader_of_the_rounds_so_far(sweep, stopped_after, monkeypatch):
    monkeypatch.setattr("tilesweep.sweep.sweep.is_large", lambda _: True)
    monkeypatch.setattr(plan, "_TIERS", (2, 4))
    # The first round's two kernels and the default tile, its leader in full, and one more sample.
    publish_so_far(work := stopped_after(5, time_limit="1h"))
    timed = measurements(work.published).dropna(subset="time_us")
    assert (len(timed), (timed["verified"] == 1).sum()) == (3, 1)
    winner = best(work.published).iloc[0]
    assert winner["verified"] == 1
    assert [path.stem for path in work.published.glob("export/kernels/*")] == [winner["kernel"]]
    assert_same_tables(sweep(time_limit="1h"), sweep(name="unlimited"))


@pytest.mark.long
def test_a_wrong_leader_does_not_keep_a_right_one_from_its_check(sweep, stopped_after, monkeypatch):
    monkeypatch.setattr("tilesweep.sweep.sweep.is_large", lambda _: True)
    monkeypatch.setattr(plan, "_TIERS", (2, 4))
    first_round = measurements(sweep()).nsmallest(2, "predicted_us")["kernel"]
    spoil_second_core(monkeypatch, list(first_round))
    # Two kernels, the default tile and two checks. Then two more kernels, and one check.
    publish_so_far(work := stopped_after(8, time_limit="1h"))
    winner = best(work.published).iloc[0]
    assert (winner["final_check"], winner["kernel"] in set(first_round)) == (True, False)


@pytest.mark.long
def test_a_time_limit_with_nothing_timed_keeps_the_old_results(sweep, stopped_after):
    before = manifest(sweep())
    work = stopped_after(1, seed=1)
    with pytest.raises(UserError, match="before any kernel was timed"):
        publish_so_far(work)
    assert manifest(work.published) == before


@pytest.mark.long
def test_old_results_stay_whole_when_the_new_ones_cannot_be_copied(sweep, monkeypatch):
    folder = sweep()

    def published():
        files = [p for p in folder.rglob("*") if p.is_file() and ".work" not in p.parts]
        return {p: p.read_bytes() for p in files}

    before, copy = published(), publish.shutil.copyfile

    def copy_until_full(source, target):
        if source.name == "best.csv":
            raise OSError(28, "No space left on device")
        copy(source, target)

    monkeypatch.setattr(publish.shutil, "copyfile", copy_until_full)
    with pytest.raises(OSError, match=r"No space left on device: .*best\.csv"):
        sweep(dtype="bf16")
    assert published() == before
    assert set(measurements(folder)["dtype"]) == {"fp16"}
