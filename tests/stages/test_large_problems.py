"""Sweeps that check samples, and then their winners in full. Here every problem counts as large."""

import json

import pytest

from support import (
    assert_same_tables,
    best,
    measurements,
    spoil_second_core,
    summary,
    work_done,
)
from tilesweep.core.errors import UserError
from tilesweep.stages.measuring import final_checks


@pytest.fixture(autouse=True)
def _all_are_large(monkeypatch):
    monkeypatch.setattr("tilesweep.sweep.sweep.is_large", lambda _: True)


@pytest.mark.long
def test_times_are_those_of_full_runs_and_only_the_winner_is_checked_in_full(sweep, monkeypatch):
    folder = sweep()
    rows, winner = measurements(folder), best(folder).iloc[0]
    assert list(rows["verified"] == 1) == list(rows["kernel"] == winner["kernel"])
    assert rows["verified"].between(1 / 7680, 1).all()
    assert (winner["verified"], winner["time_us"]) == (1, rows["time_us"].min())
    assert "5 were checked by a sample" in summary(folder)

    with monkeypatch.context() as patch:
        patch.setattr(final_checks.CachedMeasurer, "runner", None)
        assert_same_tables(sweep(name="again"), folder)

    whole = sweep(name="whole", verify="full")
    assert work_done(whole) == (0, 6, 6, 0)
    assert (measurements(whole)["verified"] == 1).all()
    assert list(measurements(whole)["time_us"]) == list(rows["time_us"])
    assert best(whole)["error"].item() == winner["error"]


@pytest.mark.long
def test_a_result_that_was_checked_in_full_serves_for_a_sample(sweep):
    sweep(verify="full")
    assert work_done(sweep()) == (0, 6, 0, 6)


def test_a_winner_that_fails_in_full_gives_way_to_the_next(sweep, monkeypatch):
    ranking = list(measurements(sweep()).sort_values(["time_us", "kernel"])["kernel"])
    spoil_second_core(monkeypatch, ranking[:2])
    folder = sweep()
    rows = measurements(folder).set_index("kernel").loc[ranking]
    assert list(rows["status"]) == ["wrong_result"] * 2 + ["ok"] * 4
    assert rows["detail"].iloc[0].startswith("in the final check: ")
    assert list(best(folder)[["kernel", "verified"]].iloc[0]) == [ranking[2], 1]
    assert [path.stem for path in (folder / "export").rglob("ascendc_*.cpp")] == [ranking[2]]
    assert_same_tables(sweep(name="again"), folder)


@pytest.mark.long
def test_a_sample_alone_never_wins(sweep, monkeypatch, tmp_path):
    spoil_second_core(monkeypatch, ["x64_"])
    with pytest.raises(UserError, match="No kernel worked"):
        sweep()
    folder = tmp_path / "out" / "a2"
    assert measurements(folder)["status"].value_counts().to_dict() == {"wrong_result": 6}
    assert best(folder)["status"].item() == "wrong_result"


def test_a_kernel_that_the_export_shares_is_checked_in_full_on_each_problem(sweep):
    folder = sweep(shapes="96x80x160,480x640x64", export_tolerance="90%")
    rows, (source,) = measurements(folder), (folder / "export").rglob("ascendc_*.cpp")
    assert best(folder)["kernel"].nunique() == 2
    assert list(rows.loc[rows["kernel"] == source.stem, "verified"]) == [1, 1]
    assert (rows["verified"] == 1).sum() == 3
    assert json.loads((folder / "manifest.json").read_text())["config"]["export_tolerance"] == 0.9


@pytest.mark.long
def test_a_cached_failure_in_full_outranks_a_cached_sample(sweep, monkeypatch):
    slowest = measurements(sweep()).sort_values("time_us")["kernel"].iloc[-1]
    spoil_second_core(monkeypatch, [slowest])
    statuses = [
        measurements(sweep(name=name, verify=verify)).set_index("kernel")["status"][slowest]
        for name, verify in (("sampled", "auto"), ("whole", "full"), ("again", "auto"))
    ]
    assert statuses == ["ok", "wrong_result", "wrong_result"]
