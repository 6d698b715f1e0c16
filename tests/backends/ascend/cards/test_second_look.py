"""Telling winners from noise."""

import itertools
import random
from collections import Counter

import pandas as pd
import pytest

from tilesweep.core.measurement import Measurement
from tilesweep.core.status import Status
from tilesweep.measure.cards.race import MOST_TIMINGS, challengers_of, race
from tilesweep.measure.cards.second_look import PASSES, Retiming, near_ties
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
    _, winner = decide({n: each.time_us for n, each in first.items()}, race(measure, close, {}))
    assert winner["ties"] == 1


def test_kernels_take_turns_and_a_failed_one_drops_out():
    order = []

    def measure(name):
        order.append(name)
        return Measurement(Status.HAZARD) if name == "c" else Measurement(Status.OK, time_us=1)

    looks = race(measure, ["a", "b", "c"], {})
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


class Card:
    """Gives each kernel's true time, off by the noise, and counts the timings."""

    def __init__(self, truth, noise, seed=0):
        self.truth, self.noise, self.random = truth, noise, random.Random(seed)
        self.timings = Counter()

    def __call__(self, name):
        self.timings[name] += 1
        time_us = self.truth[name] * self.random.lognormvariate(0, self.noise)
        return Measurement(Status.OK, time_us=time_us)


def fastest(looks):
    return min(looks, key=lambda name: looks[name].median_us)


def test_challengers_are_the_next_fastest_within_reach():
    timed = [(100 + n, f"k{n}", 0) for n in range(0, 30, 2)]
    lags = challengers_of(timed, near_ties(timed))
    assert lags == pytest.approx({"k4": 0.04, "k6": 0.06, "k8": 0.08, "k10": 0.1})
    crowd = [(100, f"k{n}", 0) for n in range(30)]
    assert len(challengers_of(crowd, near_ties(crowd))) == 8


@pytest.mark.parametrize("noise", [0, 0.002])
def test_a_quiet_card_gets_five_passes_and_no_challenger(noise):
    card = Card({"a": 100, "b": 100, "c": 100, "v": 102}, noise)
    race(card, ["a", "b"], {"c": 0.0}, "v")
    assert card.timings == dict.fromkeys("abv", PASSES)


def test_noise_lets_in_a_kernel_that_the_search_had_behind_by_bad_luck():
    truth = {"a": 104, "b": 104, "c": 104, "d": 104, "best": 100, "slow": 115}
    cards = [Card(truth, 0.02, seed) for seed in range(40)]
    races = [race(card, list("abcd"), {"best": 0.035, "slow": 0.04}) for card in cards]
    assert {fastest(looks) for looks in races} == {"best"}
    assert {card.timings["slow"] for card in cards} == {1}
    assert not any("slow" in looks for looks in races)
    assert min(len(look.times_us) for looks in races for look in looks.values()) == PASSES


def test_a_close_call_gets_more_passes_than_a_clear_one():
    card = Card({"a": 100, "b": 100, "c": 120}, 0.04)
    race(card, list("abc"), {})
    assert card.timings["a"] == card.timings["b"] > card.timings["c"] == PASSES


@pytest.mark.parametrize("seed", range(5))
def test_a_race_is_bounded_whatever_the_noise(seed):
    names = [f"k{n}" for n in range(12)]
    card = Card(dict.fromkeys([*names, "v"], 100), 0.3, seed)
    looks = race(card, names[:4], dict.fromkeys(names[4:], 0.1), "v")
    assert MOST_TIMINGS - 2 <= card.timings.total() <= MOST_TIMINGS
    assert card.timings["v"] == max(card.timings.values())
    assert min(len(look.times_us) for look in looks.values()) >= PASSES


def test_a_challenger_comes_back_when_the_leader_fails():
    times_us = {"a": iter([100, 104, 96, 102, 98, 100, 100]), "far": itertools.repeat(110)}
    times_us["near"] = iter([99, 99])

    def measure(name):
        time_us = next(times_us[name], None)
        return Measurement(Status.OK if time_us else Status.HAZARD, time_us=time_us)

    looks = race(measure, ["a"], {"near": 0.04, "far": 0.05})
    assert {name for name, look in looks.items() if look.failure} == {"a", "near"}
    assert looks["far"].times_us == [110] * PASSES


@pytest.mark.parametrize(("vendor_us", "least", "most"), [(100, 0, 2), (105, 95, 100)])
def test_a_close_call_with_the_vendor_is_timed_until_it_is_clear(vendor_us, least, most):
    cards = [Card({"a": 100, "v": vendor_us}, 0.02, seed) for seed in range(100)]
    races = [race(card, ["a"], {}, "v") for card in cards]
    assert least <= sum(looks["a"].beats(looks["v"]) for looks in races) <= most


def test_over_many_passes_one_slow_time_does_not_undo_a_win():
    assert Retiming([100] * 11 + [120]).beats(Retiming([105] * 12))
    assert not Retiming([100] * 7 + [120] * 5).beats(Retiming([105] * 12))
