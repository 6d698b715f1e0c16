"""A wrong kernel never wins or ships, however well it hides from the first check."""

import json

import pytest

from support import ROOT, best, manifest, measurements, spoil_second_core
from tilesweep.core.errors import UserError

SUBTLE = {"family_dir": str(ROOT / "tests/fakes/subtle"), "families": "subtle"}


def exported(folder):
    return json.loads((folder / "export/dispatch.json").read_text())["kernels"]


@pytest.mark.parametrize(
    ("bug", "shape"),
    [
        pytest.param(4, "256x512x1024", id="right only on its first launch"),
        pytest.param(3, "16x128x61440", id="two halves of K added in fp16"),
        pytest.param(1, "1x1x1048576", id="one product of a million lost"),
    ],
)
@pytest.mark.long
def test_a_subtly_wrong_kernel_gives_way_to_a_right_one(sweep, tmp_path, bug, shape):
    with pytest.raises(UserError, match="No kernel worked"):
        sweep(**SUBTLE, shapes=shape, space={"bug": [bug], "side": [64]})
    folder = tmp_path / "out/a2"
    (row,) = measurements(folder).to_dict("records")
    assert row["status"] == "wrong_result"
    assert row["detail"].startswith("in the final check: launched again")
    assert exported(folder) == []

    # The wrong one is the faster, or first among equals.
    sweep(**SUBTLE, shapes=shape, space={"bug": [bug, 0], "side": [64]})
    assert list(best(folder)[["bug", "final_check"]].iloc[0]) == [0, True]
    assert [kernel["tile"]["bug"] for kernel in exported(folder)] == [0]


@pytest.mark.long
def test_only_kernels_that_passed_it_are_exported_at_any_tolerance(sweep, tilesweep):
    folder = sweep(shapes="96x80x160,480x640x64,16x64x512")
    rows = measurements(folder)
    passed = set(rows.loc[rows["final_check"], ["m", "kernel"]].itertuples(index=False, name=None))
    assert len(passed) < len(rows) / 2
    passed |= {(row["m"], row["kernel"]) for row in manifest(folder)["baselines"]}
    sizes = []
    for percent in ("0", "10", "90"):
        assert tilesweep("export", str(folder), "--out", percent, "--tolerance", percent)[0] == 0
        table = json.loads((folder.parents[1] / percent / "dispatch.json").read_text())
        served = {(row["m"], row["kernel"]) for row in table["problems"]}
        assert served <= passed
        sizes.append(len(table["kernels"]))
    assert sizes[0] > sizes[-1] == 1


@pytest.mark.long
def test_a_right_kernel_wins_however_many_wrong_ones_are_faster(sweep, monkeypatch):
    monkeypatch.setattr("tilesweep.stages.measuring.tried._RUNNERS_UP_AT_ONCE", 2)
    monkeypatch.setattr("tilesweep.sweep.sweep.is_large", lambda _: True)
    ranking = list(measurements(sweep()).sort_values(["time_us", "kernel"])["kernel"])
    spoil_second_core(monkeypatch, ranking[:-1])
    assert best(sweep())["kernel"].item() == ranking[-1]
