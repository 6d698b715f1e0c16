"""Cutting a range into few intervals, with few kernels between them."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from tilesweep.search.candidates import Floats, Ints
from tilesweep.search.ranges.estimates import Estimates, expected_excess

MOST_KERNELS = 12
BASELINE_MARGIN = 0.01
"""No interval's kernel should be slower than the baseline by more than this share."""

# Costs are shares of the mean time. An interval takes three final checks, so it must save so much.
_INTERVAL_COST = 0.0005
# It costs that again for each so many FLOPs at its start, since its checks take longer.
_CHECKED_FLOPS = 4e10
_KERNEL_COST = 0.0002
# However rare an M is, it also costs so many times the square of its loss beyond this.
_LARGE_LOSS, _LARGE_LOSS_FACTOR = 0.03, 0.15
# Beyond a loss that is too large, each so much of it is worth an interval, up to a high price.
_TOO_LARGE_LOSS, _LOSS_FOR_A_PRICE, _HIGH_PRICE = 0.07, 0.02, 0.001
_BASELINE_FACTOR = 0.3
# So many standard deviations are added to a kernel's gap to the fastest.
_CAUTION = 0.6
# An interval that has had its checks must gain so many times its price to be cut anew.
_REVISION_PRICE = 2
_DECLINING = 1e3


@dataclass(frozen=True)
class Stretch:
    cells: range
    kernel: int | None
    """None if none is usable."""


def costs_of(estimates: Estimates, prices: Floats) -> Floats:
    """Return what it costs to give each cell each kernel. It is infinite if that can't be.

    It adds the kernel's loss to the fastest, and by how much it is expected to trail the baseline.
    """
    grid = estimates.grid
    usable = grid.usable & estimates.is_timed.any(axis=1, keepdims=True)
    gaps, doubts = estimates.gaps_to(estimates.fastest(usable))
    losses = gaps + _CAUTION * doubts
    costs = grid.shares * losses + _LARGE_LOSS_FACTOR * np.maximum(losses - _LARGE_LOSS, 0) ** 2
    excess = np.maximum.reduceat(np.maximum(gaps - _TOO_LARGE_LOSS, 0), grid.cell_starts, axis=1)

    gaps, doubts = estimates.gaps_to(estimates.fastest(grid.is_baseline))
    risks = expected_excess(BASELINE_MARGIN / 2 - gaps, doubts) * grid.is_baseline.any(axis=0)
    costs = np.where(usable, costs + _BASELINE_FACTOR * risks, np.inf)
    by_cell: Floats = np.add.reduceat(costs, grid.cell_starts, axis=1)
    by_cell += np.minimum(prices, _HIGH_PRICE) * excess / _LOSS_FOR_A_PRICE
    return by_cell.round(9)


def interval_prices(flops: Floats) -> Floats:
    """Return what it costs to start an interval at each cell, whose problem has so many FLOPs."""
    return _INTERVAL_COST * (1 + flops / _CHECKED_FLOPS)


def cut(costs: Floats, prices: Floats, kept: Collection[int] = ()) -> list[Stretch]:
    """Return the cheapest intervals that are found. The kernels in `kept` ship anyway."""
    # One more row stands for declining.
    costs = np.vstack([costs, np.full(costs.shape[1], _DECLINING)])
    declining = len(costs) - 1
    fixed = [declining, *kept]
    team: list[int] = []
    while len(kept) + len(team) < MOST_KERNELS:
        totals = _totals_with_each(costs, prices, fixed + team)
        if totals.min() > totals[declining] - _KERNEL_COST:
            break
        team.append(int(totals.argmin()))
    # An early pick is a compromise, which the later ones may have made a poor one.
    for place in [*range(len(team))] * 2:
        totals = _totals_with_each(costs, prices, fixed + team[:place] + team[place + 1 :])
        team[place] = int(totals.argmin())
    rows = np.unique(fixed + team)
    stretches, start = [], 0
    for row, cells in itertools.groupby(rows[cheapest_path(costs[rows], prices)].tolist()):
        end = start + len(list(cells))
        stretches.append(Stretch(range(start, end), None if row == declining else row))
        start = end
    return stretches


def revised(
    costs: Floats, prices: Floats, stretches: list[Stretch], *, only_unusable: bool
) -> list[Stretch]:
    """Cut anew each interval whose kernel is unusable, or much worse than what could replace it.

    The others stay as they are, since they have had their checks.
    """
    result: list[Stretch] = []
    for place, old in enumerate(stretches):
        before = _cost_of(costs, prices, [old])
        if old.kernel is None or (only_unusable and before < np.inf):
            result.append(old)
            continue
        others = *result, *stretches[place + 1 :]
        kept = {x.kernel for x in others if x.kernel is not None and costs[x.kernel].min() < np.inf}
        new = [
            Stretch(old.cells[each.cells.start : each.cells.stop], each.kernel)
            for each in cut(costs[:, old.cells], prices[old.cells], sorted(kept))
        ]
        result += (
            new
            if _cost_of(costs, prices, new) + _REVISION_PRICE * prices[old.cells[-1]] < before
            else [old]
        )
    return result


def _cost_of(costs: Floats, prices: Floats, stretches: list[Stretch]) -> float:
    return sum(
        prices[x.cells[0]]
        + (_DECLINING * len(x.cells) if x.kernel is None else costs[x.kernel, x.cells].sum())
        for x in stretches
    )


def _totals_with_each(costs: Floats, prices: Floats, team: list[int]) -> Floats:
    """Return for each kernel the cost of the cheapest path, were it to join the team."""
    theirs, own = np.zeros((len(costs), len(team))), np.zeros(len(costs))
    for column, price in zip(costs.T, prices, strict=True):
        switched = np.minimum(theirs.min(axis=1), own) + price
        theirs = np.minimum(theirs, switched[:, None]) + column[team]
        own = np.minimum(own, switched) + column
    totals: Floats = np.minimum(theirs.min(axis=1), own).round(8)
    return totals


def cheapest_path(costs: Floats, prices: Floats) -> Ints:
    """Return a row for each column, at the least sum of costs and prices for switching."""
    totals = np.zeros(len(costs))
    steps = []
    for column, price in zip(costs.T, prices, strict=True):
        switched = totals.min() + price
        steps.append(np.where(totals <= switched, np.arange(len(costs)), totals.argmin()))
        totals = (np.minimum(totals, switched) + column).round(9)
    path = [int(totals.argmin())]
    for step in reversed(steps[1:]):
        path.append(int(step[path[-1]]))
    return np.array(path[::-1], np.int64)
