"""A range of M on cards, against the vendor's operator."""

import pytest

import tilesweep
from support import SMALL_SWEEP, summary
from tilesweep.core.errors import UserError
from tilesweep.core.measurement import Measurement
from tilesweep.core.status import Status
from tilesweep.stages.measuring.measurer import CachedMeasurer

SPACE = SMALL_SWEEP["space"] | {"l1_m": [16], "l1_n": [64]}
RANGE = {"shapes": "1..96x64x512", "space": SPACE, "search": "guided", "budget": 1}


@pytest.mark.long
def test_only_intervals_that_beat_aclnn_ship(machine):
    machine.set(aclnn_us=500)
    won = tilesweep.load(machine.sweep(**RANGE)).intervals
    assert won["kernel"].notna().all()
    assert set(won["source"]) == {"emulated"}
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


@pytest.mark.long
def test_a_kernel_that_fails_a_second_look_never_ships_again(machine, monkeypatch):
    machine.set(aclnn_us=500)
    usual, failed = CachedMeasurer.measure, []

    def measure(self, supervisor, index, name, build, **options):
        is_last_end = self.sweep.problem(index).shape.m == 30 and "aclnn" not in name
        if is_last_end and options.get("sustained") and not failed:
            failed.append(name)
            return Measurement(Status.WRONG_RESULT, "one element")
        return usual(self, supervisor, index, name, build, **options)

    monkeypatch.setattr(CachedMeasurer, "measure", measure)
    keys = RANGE | {"shapes": "1..30x64x512"}
    with pytest.raises(UserError, match="No kernel worked"):
        machine.sweep(**keys)
    first = tilesweep.load(machine.folder / "out/a2").intervals
    assert first["declined"].iloc[-1] == "its kernel failed (at M = 30, wrong_result)"
    again = tilesweep.load(machine.sweep(**keys)).intervals
    assert again["kernel"].notna().all()
    assert failed[0] not in set(again["kernel"])
