"""The search on made-up tables, with no kernels and no chip."""

import itertools

import numpy as np
import pandas as pd
import pytest

from replay import CLBLAST, MIN_GAIN, read_table, replay
from support import shared_file
from tilesweep.search.candidates import Candidates, History, Points
from tilesweep.search.guided import Round, Rules, rounds_for

SIZES = 2 ** np.arange(10)
GRID = pd.DataFrame(itertools.product(SIZES, SIZES, SIZES, "ab"), columns=[*"xyz", "kind"])


def bowl(table, x=64, y=8, z=32, steepness=0.03):
    octaves = np.log2(table[["x", "y", "z"]] / [x, y, z]).to_numpy()
    return 1 + steepness * (octaves**2).sum(axis=1)


def search(times, prior=None, table=GRID, budget=40, min_gain=0, seed=0, *, has_noise=False):
    rules = Rules(budget, rounds_for(budget), min_gain, seed, has_noise)
    return replay(Candidates.of(table, prior), times, rules)


def history(candidates, rows=(), times=(), size=1):
    traits = Points.of(pd.DataFrame({"size": [size]}))
    return History(candidates[np.array(rows, int)], np.array(times, float), traits)


@pytest.mark.parametrize(("budget", "rounds"), [(1, 1), (2, 2), (4, 2), (32, 4), (10**6, 10)])
def test_rounds_are_few(budget, rounds):
    assert rounds_for(budget) == rounds


@pytest.mark.parametrize("budget", [1, 2, 3, 11, 33])
@pytest.mark.parametrize("prior", [None, bowl(GRID)])
def test_the_budget_is_spent_and_nothing_is_tried_twice(budget, prior):
    tried = np.concatenate(search(bowl(GRID), prior, budget=budget))
    assert len(tried) == len(set(tried)) == budget


@pytest.mark.parametrize("seed", range(3))
def test_with_no_prior_it_finds_the_best_of_2000_in_60(seed):
    times = bowl(GRID) * np.where(GRID["kind"] == "a", 1.2, 1)
    assert times[np.concatenate(search(times, budget=60, seed=seed))].min() == 1


def test_the_seed_decides_the_draws():
    first, again, other = (np.concatenate(search(bowl(GRID), seed=seed)) for seed in (5, 5, 6))
    assert list(first) == list(again) != list(other)


def test_the_last_bits_of_the_times_change_nothing():
    times = bowl(GRID) * np.random.default_rng(0).lognormal(0, 0.02, len(GRID))
    nudged = times * np.random.default_rng(1).normal(1, 1e-14, len(GRID))
    assert list(np.concatenate(search(times))) == list(np.concatenate(search(nudged)))


def test_it_starts_with_the_priors_favourite_and_then_follows_the_times():
    prior, times = bowl(GRID, x=8), bowl(GRID) * np.where(GRID["kind"] == "a", 1.2, 1)
    batches = search(times, prior, budget=32)
    assert prior[batches[0][0]] == 1
    assert times[batches[0]].min() > 1.05
    assert times[np.concatenate(batches)].min() == 1


def test_a_batch_is_not_just_the_priors_top():
    table = pd.DataFrame({"x": np.arange(16, 1024)})
    prior = 1 + 0.01 * np.log2(table["x"].to_numpy() / 128) ** 2
    sizes = np.sort(table["x"][search(prior, prior, table, budget=8)[0]])
    assert (sizes[1:] / sizes[:-1]).min() > 1.1


def test_it_stops_when_the_prior_proves_right():
    times = bowl(GRID)
    tried = np.concatenate(search(times, times, budget=100, min_gain=MIN_GAIN))
    assert len(tried) <= 30
    assert times[tried].min() == 1


@pytest.mark.parametrize(("has_noise", "tries"), [(False, 20), (True, 30)])
def test_under_noise_it_takes_more_times_to_stop(has_noise, tries):
    times = bowl(GRID)
    batches = search(times, times, budget=100, min_gain=0.5, has_noise=has_noise)
    assert sum(map(len, batches)) == tries


@pytest.mark.parametrize("prior", [None, bowl(GRID, z=128)])
def test_it_steers_away_from_failures(prior):
    """Four in ten fail, with the prior's favourites, and the best is at the edge of them."""
    times = np.where(GRID["z"] > 32, np.nan, bowl(GRID))
    tried = times[np.concatenate(search(times, prior, budget=60))]
    assert np.nanmin(tried) == 1
    assert np.isnan(tried[20:]).mean() < 0.25


@pytest.mark.parametrize("prior", [None, bowl(GRID)])
def test_it_goes_on_when_everything_fails(prior):
    tried = np.concatenate(search(np.full(len(GRID), np.nan), prior, min_gain=0.5))
    assert len(set(tried)) == 40


def test_one_problem_learns_from_another():
    """The prior can't tell the kinds apart, and the second problem has only ever tried one."""
    prior = bowl(GRID)
    candidates = Candidates.of(GRID, prior)
    rows = np.argsort(prior, kind="stable")[:40]
    own = [row for row in rows[2:] if GRID["kind"][row] == "a"][:3]

    def next_kinds(slow):
        times = prior * np.where(GRID["kind"] == slow, 1.3, 1)
        histories = [history(candidates, each, times[each]) for each in (rows, own)]
        batch = Round(1, histories, Rules(6, 2, 0, 0)).batch(1, candidates)
        return list(GRID["kind"][batch])

    assert next_kinds(slow="a") == ["b"] * 3
    assert next_kinds(slow="b") == ["a"] * 3


def test_of_twins_it_takes_one_and_that_which_another_problem_chose():
    distinct = Candidates.of(pd.DataFrame({"x": [1, 2, 4, 64]}), np.array([4.0, 3, 1, 1.1]))
    twins = Candidates.of(pd.DataFrame({"x": [1, 2, 2, 2]}), np.array([4.0, 3, 3, 3]))
    round_ = Round(0, [history(distinct), history(twins)], Rules(2, 1, 0, 0))
    assert list(round_.batch(0, distinct)) == [2, 3]
    assert list(round_.batch(1, twins)) == [2, 0]


def test_a_large_budget_in_a_large_space():
    table = pd.DataFrame(itertools.product(range(1, 31), repeat=3), columns=[*"xyz"])
    times = bowl(table, 11, 17, 23)
    tried = np.concatenate(replay(Candidates.of(table), times, Rules(6000, 2, 0, 0)))
    assert len(set(tried)) == 6000
    assert np.median(times[tried[3000:]]) < np.quantile(times, 0.25)


def test_on_recorded_times_it_ends_near_the_optimum():
    axes, times = read_table(shared_file(f"data/search/{CLBLAST.name}"), "time_ms", None)
    runs = [search(times, None, axes, 100, MIN_GAIN, seed) for seed in range(4)]
    assert np.mean([times[np.concatenate(run)].min() for run in runs]) <= 1.05


def test_a_failure_does_not_hide_its_twins():
    """The problem doesn't use `pad`, and the first of each set of twins fails."""
    built = GRID.merge(pd.DataFrame({"pad": [16, 32, 64, 128]}), "cross")
    times = np.where(built["pad"] == 16, np.nan, bowl(built))
    candidates = Candidates.of(built.drop(columns="pad"), bowl(built), built)
    tried = times[np.concatenate(replay(candidates, times, Rules(32, 4, 0, 0)))]
    assert np.nanmin(tried) == 1
    assert np.isnan(tried[16:]).mean() < 0.25
