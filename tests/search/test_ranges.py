"""Choosing probes and intervals, on made-up times."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tilesweep.search.candidates import Points
from tilesweep.search.ranges.cut import (
    MOST_KERNELS,
    Stretch,
    cheapest_path,
    costs_of,
    cut,
    interval_prices,
    revised,
)
from tilesweep.search.ranges.errors import describe
from tilesweep.search.ranges.estimates import Estimates, Grid
from tilesweep.search.ranges.favourites import favourites
from tilesweep.search.ranges.probes import cliffs, most_telling

ROWS = np.array([128, 32, 64, 96, 160])[:, None]
SIZES = np.arange(1, 640, 16)
PRICES = interval_prices(np.zeros(len(SIZES)))


def waves_us():
    """Five columns of tiles on eight cores. The first kernel is the baseline."""
    return 10 + np.ceil(5 * np.ceil(SIZES / ROWS) / 8) * (2 + ROWS / 16)


def grid_of(prior_us, times_us):
    axes = Points.of(pd.DataFrame({"rows": np.repeat(ROWS, len(SIZES))}))
    everywhere = np.ones(prior_us.shape, bool)
    return Grid(
        points=describe(axes, ROWS * everywhere, SIZES, prior_us),
        prior_us=prior_us,
        times_us=times_us,
        usable=everywhere,
        is_baseline=everywhere & (ROWS == 128),
        shares=np.full(len(SIZES), 1 / len(SIZES)),
        cell_starts=np.arange(len(SIZES)),
    )


def picks_of(stretches):
    return np.concatenate([[each.kernel] * len(each.cells) for each in stretches])


@pytest.mark.parametrize(("noise", "most_loss"), [(0, 0.005), (0.02, 0.01)])
def test_probes_find_where_the_model_is_wrong(noise, most_loss):
    prior_us = waves_us()
    true_us = prior_us * np.array([1, 1.15, 1, 0.88, 1])[:, None]
    seen_us = true_us * np.random.default_rng(0).lognormal(0, noise, true_us.shape)
    times_us = np.full(prior_us.shape, np.nan)
    times_us[0, 5] = seen_us[0, 5]
    for _ in range(5):
        estimates = Estimates(grid_of(prior_us, times_us))
        for pair in most_telling(estimates, 10, 0, cliffs(estimates, PRICES)[:3]):
            assert np.isnan(times_us[pair])
            times_us[pair] = seen_us[pair]

    def mean_loss(picks):
        return (true_us[picks, np.arange(len(SIZES))] / true_us.min(axis=0) - 1).mean()

    found = picks_of(cut(costs_of(Estimates(grid_of(prior_us, times_us)), PRICES), PRICES))
    assert mean_loss(found) < most_loss < mean_loss(prior_us.argmin(axis=0)) / 2


def test_the_baseline_is_timed_just_past_its_cliffs():
    prior_us = waves_us()
    times_us = np.where(SIZES == 33, prior_us, np.nan)
    pairs = cliffs(Estimates(grid_of(prior_us, times_us)), PRICES)
    assert pairs
    assert {(row, SIZES[column]) for row, column in pairs} <= {(0, 129), (0, 385), (0, 513)}


def test_only_a_kernel_that_was_timed_and_is_usable_ships():
    prior_us = waves_us()
    times_us = np.where((SIZES == 33) & (ROWS != 32), prior_us, np.nan)
    grid = grid_of(prior_us, times_us)
    grid = replace(grid, usable=grid.usable & (SIZES != 161))
    picks = picks_of(cut(costs_of(Estimates(grid), PRICES), PRICES))
    assert 1 not in picks
    assert [m for m, pick in zip(SIZES, picks, strict=True) if pick is None] == [161]


def test_no_more_than_twelve_kernels_ship_even_after_a_revision():
    costs = 1 - np.eye(20)
    stretches = cut(costs, PRICES[:20])
    assert len(set(picks_of(stretches))) == MOST_KERNELS
    failed = stretches[0].kernel
    costs[failed] = np.inf
    picks = set(picks_of(revised(costs, PRICES[:20], stretches, only_unusable=True)))
    assert len(picks) <= MOST_KERNELS
    assert not picks & {failed, None}


def test_a_revision_changes_only_an_interval_that_gains_much():
    stretches = [Stretch(range(2), 0), Stretch(range(2, 4), 1)]
    costs = np.array([[1e-4, 1e-4, 1, 1], [0, 0, 0, 0.1], [1, 1, 0, 0]])
    assert revised(costs, PRICES, stretches, only_unusable=True) == stretches
    assert revised(costs, PRICES, stretches, only_unusable=False) == [
        stretches[0],
        Stretch(range(2, 4), 2),
    ]


def test_a_small_gain_is_not_worth_an_interval_whose_checks_take_long():
    costs = np.array([[0, 0.005], [0.01, 0]])
    assert len(cut(costs, interval_prices(np.array([1e9, 1e9])))) == 2
    assert cut(costs, interval_prices(np.array([1e9, 1e12]))) == [Stretch(range(2), 0)]


@given(arrays(np.int64, (3, 5), elements=st.integers(0, 9)), st.integers(0, 6))
def test_the_path_is_the_cheapest(costs, switch_cost):
    def total(path):
        return costs[path, range(5)].sum() + switch_cost * np.count_nonzero(np.diff(path))

    every_path = itertools.product(range(3), repeat=5)
    assert total(cheapest_path(costs * 1.0, np.full(5, switch_cost))) == min(
        total(list(x)) for x in every_path
    )


def test_each_value_of_a_small_axis_has_its_favourite():
    times_us = np.array([[10, 20], [20, 10], [11, 21], [10.5, 10.5], [30, np.inf]])
    traits = pd.DataFrame({"swizzle": [0, 0, 1, 0, 1]})
    assert favourites(times_us, traits).tolist() == [0, 1, 2, 3]
