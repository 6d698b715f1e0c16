"""A range of M on cards, against the vendor's operator."""

import pytest

import tilesweep
from support import SMALL_SWEEP, summary

SPACE = SMALL_SWEEP["space"] | {"l1_m": [16], "l1_n": [64]}
RANGE = {"shapes": "1..96x64x512", "space": SPACE, "search": "guided", "budget": 1}


@pytest.mark.long
def test_only_intervals_that_beat_aclnn_ship(machine):
    machine.set(aclnn_us=500)
    won = tilesweep.load(machine.sweep(**RANGE)).intervals
    assert won["kernel"].notna().all()
    assert set(won["source"]) == {"measured"}
    assert (won["vendor_us"] > 10 * won["time_us"]).all()
    assert len(won) > 1

    machine.set(aclnn_us=3)
    results = tilesweep.load(folder := machine.sweep(**RANGE, max_age="0", name="lost"))
    lost = results.intervals
    assert lost["kernel"].isna().all()
    assert lost["vendor_won"].all()
    assert results.lookup("44x64x512").vendor_won
    assert "the vendor's operator was not beaten" in summary(folder)
    assert not list(folder.glob("export/kernels/*"))
