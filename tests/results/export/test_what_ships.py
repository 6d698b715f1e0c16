"""An export never makes a shape slower than it was, and the summary says what it has."""

import json

import pytest

import tilesweep as api
from results.export.exports import Caller, build, edit, export, table
from support import best, manifest, measurements, problem, summary

RARE = {
    "shapes": None,
    "workload": [{"m": 256, "n": 256, "k": 1024, "count": 10000}, {"m": 1024, "n": 2560, "k": 512}],
    "space": {"l1_m": [64, 128], "l1_n": [64, 256], "l1_k": [256], "l0_k": [64]}
    | {"swizzle_offset": [3], "swizzle_direction": [0]},
}
# The default tile is outside the small sweep's space, and beats all of it on the second shape.
OUTRUN = {"shapes": "96x80x160,1024x768x256"}


@pytest.mark.long
def test_a_rare_shape_ships_no_slower_than_its_baseline_unless_asked(sweep, tilesweep, tmp_path):
    folder = sweep(**RARE)
    rows, exported = best(folder), table(folder / "export")
    assert list(rows["shipped_us"]) == [each["time_us"] for each in exported["problems"]]
    assert list(rows["shipped_kernel"]) == [each["kernel"] for each in exported["problems"]]
    assert (rows["shipped_us"] <= rows["baseline_us"]).all()
    assert (rows["shipped_us"] <= 1.05 * rows["time_us"]).all()
    assert len(exported["kernels"]) == 2

    assert tilesweep("export", str(folder), "--out", "few", "--shape-tolerance", "none")[0] == 0
    assert len(table(tmp_path / "few")["kernels"]) == 1
    few = sweep(**RARE, export_shape_tolerance="none")
    rare = best(few).iloc[1]
    assert rare["shipped_us"] > 2 * rare["baseline_us"]
    assert f"{rare['shipped_us']:,.2f}" in summary(few).partition("in place of a winner")[2]
    said = tilesweep("best", str(few), "1024x2560x512")[1]
    assert f"ships   {rare['shipped_kernel']}, at {rare['shipped_us']:,.2f} us (emulated" in said


@pytest.mark.parametrize(("baseline_us", "kernels"), [(10.4, 1), (10.2, 2)])
@pytest.mark.long
def test_a_kernel_within_5_percent_of_the_winner_must_not_be_behind_the_baseline(
    sweep, tmp_path, baseline_us, kernels
):
    folder = sweep(shapes="96x640x640,16x64x512")
    winners, rows = best(folder), measurements(folder)
    assert winners["kernel"].nunique() == 2
    times_us = {(96, winners["kernel"][0]): 100.0, (16, winners["kernel"][1]): 10.0}
    times_us[16, winners["kernel"][0]] = 10.3
    changes = [
        {"time_us": times_us.get(key, 999.0), "final_check": True}
        for key in zip(rows["m"], rows["kernel"], strict=True)
    ]
    edit(folder, "measurements", dict(enumerate(changes)))
    limits = [(100.0, 200.0), (10.0, baseline_us)]
    edit(folder, "best", {i: {"time_us": a, "baseline_us": b} for i, (a, b) in enumerate(limits)})
    assert len(table(export(folder, tmp_path / "export"))["kernels"]) == kernels


@pytest.mark.long
def test_a_baseline_that_beats_the_winner_ships_in_its_place(sweep, tilesweep, tmp_path):
    folder = sweep(**OUTRUN)
    row = best(folder).iloc[1]
    assert row["speedup"] < 1
    assert row["shipped_us"] == row["baseline_us"]
    assert row["shipped_kernel"] not in set(measurements(folder)["kernel"])
    assert "1024x768x256 fp16 rr: the winner is slower than its baseline" in summary(folder)
    assert "96x80x160 fp16 rr: the winner" not in summary(folder)
    assert "slower  than its baseline" in tilesweep("best", str(folder), "1024x768x256")[1]
    assert "slower than its baseline" in (folder / "report.html").read_text()
    assert api.load(folder).lookup("1024x768x256").row["shipped_kernel"] == row["shipped_kernel"]
    build(out := export(folder, tmp_path / "export"))
    assert Caller(out).run(problem(1024, 768, 256)).words == row["shipped_kernel"]

    (folder / "manifest.json").write_text(json.dumps(manifest(folder) | {"baselines": []}))
    declined = table(export(folder, tmp_path / "without"))["problems"][1]
    assert declined["kernel"] is None
    assert declined["declined"] == "its winner is slower than its baseline"
