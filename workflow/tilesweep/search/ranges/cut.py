"""Cutting a range into few intervals, with few kernels between them."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from tilesweep.search.candidates import Floats, Ints
from tilesweep.search.ranges.estimates import Estimates

MOST_KERNELS = 12
BASELINE_MARGIN = 0.01
"""No interval's kernel should be slower than the baseline by more than this share."""

# Costs are shares of the mean time. An interval takes three final checks, so it must save so much.
_INTERVAL_COST = 0.0005
_KERNEL_COST = 0.0002
# However rare an M is, a loss beyond this counts, by so many times what a usual cell's would.
_LARGE_LOSS, _LARGE_LOSS_FACTOR = 0.05, 4
_BASELINE_FACTOR = 30
# So many standard deviations are added to a kernel's gap to the fastest, and to the baseline.
# The second is large, since the estimates are surer of themselves than they should be.
_CAUTION, _BASELINE_CAUTION = 0.5, 3
_DECLINING = 1e3


@dataclass(frozen=True)
class Stretch:
    cells: range
    kernel: int | None
    """None if none is usable."""


def losses_of(estimates: Estimates) -> Floats:
    """Return what each kernel loses to the fastest in each cell. It is infinite if unusable."""
    grid = estimates.grid
    usable = grid.usable & estimates.is_timed.any(axis=1, keepdims=True)
    gaps, doubts = estimates.gaps_to(estimates.fastest(usable))
    losses = gaps + _CAUTION * doubts
    large = _LARGE_LOSS_FACTOR * np.maximum(losses - _LARGE_LOSS, 0) / len(grid.shares)
    costs = np.where(usable, grid.shares * losses + large, np.inf)
    return np.add.reduceat(costs, grid.cell_starts, axis=1).round(9)


def risks_of(estimates: Estimates) -> Floats:
    """Return by how much each kernel may be too far behind the baseline at each probe."""
    is_baseline = estimates.grid.is_baseline
    gaps, doubts = estimates.gaps_to(estimates.fastest(is_baseline))
    risks = np.maximum(gaps + _BASELINE_CAUTION * doubts - BASELINE_MARGIN / 2, 0)
    return np.where(is_baseline.any(axis=0), risks, 0)


def costs_of(estimates: Estimates) -> Floats:
    """Return what it costs to give each cell each kernel: its loss, and its risk."""
    risks = np.maximum.reduceat(risks_of(estimates), estimates.grid.cell_starts, axis=1)
    costs: Floats = (losses_of(estimates) + _BASELINE_FACTOR * risks / risks.shape[1]).round(9)
    return costs


def cut(costs: Floats, kept: Collection[int] = ()) -> list[Stretch]:
    """Return the cheapest intervals that are found. The kernels in `kept` ship anyway."""
    # One more row stands for declining.
    costs = np.vstack([costs, np.full(costs.shape[1], _DECLINING)])
    declining = len(costs) - 1
    fixed = [declining, *kept]
    team: list[int] = []
    while len(kept) + len(team) < MOST_KERNELS:
        totals = _totals_with_each(costs, fixed + team)
        if totals.min() > totals[declining] - _KERNEL_COST:
            break
        team.append(int(totals.argmin()))
    # An early pick is a compromise, which the later ones may have made a poor one.
    for place in [*range(len(team))] * 2:
        totals = _totals_with_each(costs, fixed + team[:place] + team[place + 1 :])
        team[place] = int(totals.argmin())
    rows = np.unique(fixed + team)
    stretches, start = [], 0
    for row, cells in itertools.groupby(rows[cheapest_path(costs[rows], _INTERVAL_COST)].tolist()):
        end = start + len(list(cells))
        stretches.append(Stretch(range(start, end), None if row == declining else row))
        start = end
    return stretches


def _totals_with_each(costs: Floats, team: list[int]) -> Floats:
    """Return for each kernel the cost of the cheapest path, were it to join the team."""
    theirs, own = np.zeros((len(costs), len(team))), np.zeros(len(costs))
    for column in costs.T:
        switched = np.minimum(theirs.min(axis=1), own) + _INTERVAL_COST
        theirs = np.minimum(theirs, switched[:, None]) + column[team]
        own = np.minimum(own, switched) + column
    totals: Floats = np.minimum(theirs.min(axis=1), own).round(8)
    return totals


def cheapest_path(costs: Floats, switch_cost: float) -> Ints:
    """Return a row for each column, so that their costs and those of switching rows are least."""
    totals = np.zeros(len(costs))
    steps = []
    for column in costs.T:
        switched = totals.min() + switch_cost
        steps.append(np.where(totals <= switched, np.arange(len(costs)), totals.argmin()))
        totals = (np.minimum(totals, switched) + column).round(9)
    path = [int(totals.argmin())]
    for step in reversed(steps[1:]):
        path.append(int(step[path[-1]]))
    return np.array(path[::-1], np.int64)
