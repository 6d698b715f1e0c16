"""Choosing which kernels to time at which M."""

import numpy as np

from tilesweep.search.candidates import Floats, Ints, ascending
from tilesweep.search.ranges.cut import costs_of, cut
from tilesweep.search.ranges.estimates import Estimates, expected_excess

Pair = tuple[int, int]
"""A kernel and a probe, as the row and the column of a grid."""

_MOST_CONTENDERS, _MOST_COLUMNS = 48, 128
# Finding the baseline fastest counts so many times as much as finding another kernel so.
_BASELINE_STAKE = 1.5
_GOLDEN = 0.618034
# An M that has been timed before wins a near-tie, since each new one costs a job its inputs.
_SAME_M_BONUS = 1.2
# At a cliff, the predicted time rises by over this share from one probe to the next.
_CLIFF = 0.06
_SAFE_LEAD = 0.2


def cliffs(estimates: Estimates, prices: Floats) -> list[Pair]:
    """Return the baseline at those of its cliffs where another kernel is about to replace it.

    Just past a cliff the last tile is short. There the model errs most, and by more than the
    estimates allow for, so only a time shows that the other kernel is no slower.
    """
    grid, baselines = estimates.grid, estimates.fastest(estimates.grid.is_baseline)
    columns, edges = np.arange(len(baselines)), [*grid.cell_starts, len(baselines)]
    chosen = baselines.copy()
    for each in cut(costs_of(estimates, prices), prices):
        if each.kernel is not None:
            chosen[edges[each.cells.start] : edges[each.cells.stop]] = each.kernel
    leads = estimates.means[baselines, columns] - estimates.means[chosen, columns]
    is_cliff = np.diff(np.log(grid.prior_us[baselines, columns]), prepend=np.inf) > _CLIFF
    is_cliff &= (chosen != baselines) & (leads < _SAFE_LEAD) & grid.is_baseline.any(axis=0)
    found = np.flatnonzero(is_cliff & ~estimates.is_timed[baselines, columns])
    return [(int(baselines[at]), int(at)) for at in found[ascending(leads[found])]]


def most_telling(
    estimates: Estimates, count: int, least_gain: float, given: list[Pair]
) -> list[Pair]:
    """Add to the `given` pairs until there are `count`, or none is expected to save enough.

    Each has the highest knowledge gradient: the share of time that its result is expected to save,
    at all probes where it may change whether its kernel is chosen.
    """
    grid, covariance = estimates.grid, estimates.covariance
    columns, worth = _spread_out(estimates, [column for _, column in given])
    gaps = _gaps_to_rivals(np.where(grid.usable, estimates.means, np.inf)[:, columns])
    hopes = expected_excess(gaps, np.sqrt(np.maximum(estimates.variances[:, columns], 0))) @ worth
    hopeful = np.argsort(-hopes.round(12), kind="stable")[:_MOST_CONTENDERS]
    rows: Ints = np.union1d(hopeful, [row for row, _ in given]).astype(np.int64)
    gaps, explained = gaps[rows], estimates.explained[:, rows][:, :, columns]
    points, width = estimates.points_at(rows, columns), len(columns)
    is_open = (grid.usable & ~estimates.is_timed)[np.ix_(rows, columns)]
    stakes = worth * np.where(grid.is_baseline[np.ix_(rows, columns)], _BASELINE_STAKE, 1)
    is_used = np.array(estimates.is_timed[:, columns].any(axis=0))
    by_kernel = (points[start : start + width] for start in range(0, len(points), width))
    own = np.stack([covariance.between(each, each) for each in by_kernel])
    own -= explained.transpose(1, 2, 0) @ explained.transpose(1, 0, 2)

    pairs: list[Pair] = []
    while len(pairs) < count and is_open.any():
        spreads = np.sqrt(np.maximum(own.diagonal(axis1=1, axis2=2), 0) + covariance.noise)
        if len(pairs) < len(given):
            row, probe = given[len(pairs)]
            place, column = int(rows.searchsorted(row)), int(columns.searchsorted(probe))
        else:
            gains = expected_excess(gaps[:, None], np.abs(own) / spreads[..., None])
            gains = (gains @ stakes[..., None])[..., 0]
            scores = np.where(is_open, gains * np.where(is_used, _SAME_M_BONUS, 1), -1).round(9)
            place, column = divmod(int(scores.argmax()), width)
            if gains[place, column] < least_gain:
                break
        pairs.append((int(rows[place]), int(columns[column])))
        is_open[place, column], is_used[column] = False, True

        # It is taken to run as expected, which leaves less to learn from those like it.
        shared = covariance.between(points[place * width + column :][:1], points)
        learned = shared.reshape(-1, width)
        learned -= np.tensordot(explained[:, place, column], explained, 1)
        learned /= spreads[place, column]
        own -= learned[:, :, None] * learned[:, None]
        explained = np.concatenate([explained, learned[None]])
    return pairs


def _spread_out(estimates: Estimates, wanted: list[int]) -> tuple[Ints, Floats]:
    """Return few columns that stand for all, with the `wanted`, and what each one is worth.

    Half of the worth goes by the calls, and half evenly, since no M should lose much.
    """
    worth = (estimates.grid.shares + 1 / len(estimates.grid.shares)) / 2
    # Each round starts elsewhere, so that it has other columns to choose from.
    start = estimates.is_timed.sum() * _GOLDEN % 1
    marks = (start + np.arange(_MOST_COLUMNS)) / _MOST_COLUMNS * worth.sum()
    columns = np.union1d(np.searchsorted(worth.cumsum()[:-1], marks), wanted).astype(np.int64)
    return columns, np.add.reduceat(worth, np.append(0, (columns[:-1] + columns[1:]) // 2 + 1))


def _gaps_to_rivals(means: Floats) -> Floats:
    """Return how far each kernel is from the fastest other one at each probe."""
    padded = np.vstack([means, np.full(means.shape[1], np.inf)])
    first, second = np.sort(padded, axis=0)[:2]
    with np.errstate(invalid="ignore"):
        gaps = np.where(means == first, second - first, means - first)
    return np.where(np.isnan(gaps), np.inf, gaps)
