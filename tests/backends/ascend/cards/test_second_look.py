"""Telling winners from noise."""

import random

import pandas as pd
import pytest

from tilesweep.core.measurement import Measurement
from tilesweep.core.status import Status
from tilesweep.measure.cards.second_look import Retiming, interleave, near_ties
from tilesweep.measure.worker.timing import time_until_stable
from tilesweep.results.verdicts import add_verdicts, apply_second_looks
from tilesweep.results.winners import pick_winners


def decide(first_us, looks):
    rows = pd.DataFrame({"kernel": list(first_us), "time_us": list(map(float, first_us.values()))})
    rows = rows.assign(problem=0, status="ok", source="measured", detail="")
    rows = apply_second_looks(rows, {0: looks})
    best = pick_winners(rows, pd.Series(dtype=float))
    return rows, add_verdicts(best, {0: looks}, lambda _: "aclnnMatmul").iloc[0]


@pytest.mark.parametrize("seed", range(5))
def test_noise_gives_a_tie_and_never_a_slow_winner(seed):
    truth, noise = {"a": 100, "b": 101, "c": 130}, random.Random(seed)

    def measure(name):
        timing = time_until_stable(lambda n: [truth[name] * noise.gauss(1, 0.03) for _ in range(n)])
        return Measurement(Status.OK, time_us=timing.median_us, spread=timing.spread)

    first = {name: measure(name) for name in truth}
    close = near_ties([(each.time_us, name, each.spread) for name, each in first.items()])
    assert sorted(close) == ["a", "b"]
    _, winner = decide({n: each.time_us for n, each in first.items()}, interleave(measure, close))
    assert winner["ties"] == 1


def test_kernels_take_turns_and_a_failed_one_drops_out():
    order = []

    def measure(name):
        order.append(name)
        return Measurement(Status.HAZARD) if name == "c" else Measurement(Status.OK, time_us=1)

    looks = interleave(measure, ["a", "b", "c"])
    assert "".join(order) == "abc" + "ba" + "ab" + "ab" + "ba"
    assert looks["c"].failure.status is Status.HAZARD


def test_the_second_look_overrules_the_first_and_changes_no_time():
    rows, winner = decide({"a": 99, "b": 100}, {"a": Retiming([104] * 5), "b": Retiming([101] * 5)})
    assert list(winner[["kernel", "time_us", "confirmed_us", "ties"]]) == ["b", 100, 101, 0]
    assert list(rows["time_us"]) == [99, 100]


def test_a_kernel_that_is_wrong_the_second_time_has_failed():
    wrong = Retiming(failure=Measurement(Status.WRONG_RESULT, "1 element"))
    rows, winner = decide({"a": 99, "b": 120}, {"a": wrong})
    assert winner["kernel"] == "b"
    assert list(rows["status"]) == ["wrong_result", "ok"]
    assert rows["time_us"].isna()[0]


@pytest.mark.parametrize(
    ("vendor_us", "beats"),
    [([110] * 5, True), ([100.5] * 5, False), ([99, 110, 110, 110, 110], False), ([90] * 5, False)],
)
def test_the_vendor_is_beaten_only_beyond_the_noise(vendor_us, beats):
    _, winner = decide({"a": 100}, {"a": Retiming([100] * 5), "aclnnMatmul": Retiming(vendor_us)})
    assert winner["beats_vendor"] == beats
