"""Choosing which kernels to time at which M."""

import numpy as np

from tilesweep.search.candidates import Floats, Ints, ascending
from tilesweep.search.ranges.cut import cut, losses_of, risks_of
from tilesweep.search.ranges.estimates import Estimates

Pair = tuple[int, int]
"""A kernel and a probe, as the row and the column of a grid."""

_MOST_CONTENDERS = 48
# An M that has been timed before wins a near-tie, since each new one costs a job its inputs.
_SAME_M_BONUS = 1.2
# A time says much about so many probes on either side.
_NEIGHBOURS = 3
# A predicted time that rises by this factor from one probe to the next.
_CLIFF = 1.06
# Leads over the baseline that are not worth settling, and that need no settling.
_LEAST_LEAD, _SAFE_LEAD = 0.015, 0.25


def close_calls(estimates: Estimates, count: int) -> list[Pair]:
    """Return pairs that settle whether the kernels which look best are slower than the baseline."""
    grid, risks = estimates.grid, risks_of(estimates)
    baselines = estimates.fastest(grid.is_baseline)
    edges = [*grid.cell_starts, len(baselines)]
    chosen = baselines.copy()
    for each in cut(losses_of(estimates)):
        if each.kernel is not None:
            chosen[edges[each.cells.start] : edges[each.cells.stop]] = each.kernel
    columns = np.arange(len(chosen))
    risks = risks[chosen, columns]
    # Just past a cliff the baseline has a short last tile, and there the model errs most.
    prior_us = grid.prior_us[baselines, columns]
    leads = estimates.means[baselines, columns] - estimates.means[chosen, columns]
    is_cliff = (prior_us > _CLIFF * np.roll(prior_us, 1)) & (columns > 0) & (chosen != baselines)
    is_cliff &= (leads > _LEAST_LEAD) & (leads < _SAFE_LEAD) & grid.is_baseline.any(axis=0)
    cliffs = np.flatnonzero(is_cliff & ~estimates.is_timed[baselines, columns])
    pairs = [(int(baselines[at]), int(at)) for at in cliffs[ascending(leads[cliffs])]]
    # The largest gains first. The baseline takes what stays in doubt.
    at_stake = np.flatnonzero((risks > 0) & (leads > _LEAST_LEAD))
    for column in at_stake[ascending(-leads[at_stake])].tolist():
        for row in (int(baselines[column]), int(chosen[column])):
            is_near = any(row == k and abs(column - c) <= _NEIGHBOURS for k, c in pairs)
            if not (is_near or estimates.is_timed[row, column]):
                pairs.append((row, column))
    return pairs[:count]


def most_telling(
    estimates: Estimates, count: int, least_gain: float, given: list[Pair]
) -> list[Pair]:
    """Add to the `given` pairs until there are `count`, or none is expected to save enough.

    Each has the highest knowledge gradient: the share of time that its result is expected to save,
    at all probes where it may change whether its kernel is chosen.
    """
    grid, covariance = estimates.grid, estimates.covariance
    columns = len(grid.shares)
    worth = (grid.shares + 1 / columns) / 2
    gaps = _gaps_to_rivals(np.where(grid.usable, estimates.means, np.inf))
    hopes = _expected_gain(gaps, np.sqrt(np.maximum(estimates.variances, 0))) @ worth
    hopeful = np.argsort(-hopes.round(12), kind="stable")[:_MOST_CONTENDERS]
    rows: Ints = np.union1d(hopeful, [row for row, _ in given]).astype(np.int64)
    gaps, explained = gaps[rows], estimates.explained[:, rows]
    points = grid.points[(rows[:, None] * columns + np.arange(columns)).ravel()]
    is_open = (grid.usable & ~estimates.is_timed)[rows]
    is_used = np.array(estimates.is_timed.any(axis=0))
    own = np.stack([covariance.between(*[estimates.points_of(row)] * 2) for row in rows])
    own -= explained.transpose(1, 2, 0) @ explained.transpose(1, 0, 2)

    pairs: list[Pair] = []
    while len(pairs) < count and is_open.any():
        spreads = np.sqrt(np.maximum(own.diagonal(axis1=1, axis2=2), 0) + covariance.noise)
        if len(pairs) < len(given):
            place, column = int(rows.searchsorted(given[len(pairs)][0])), given[len(pairs)][1]
        else:
            gains = _expected_gain(gaps[:, None], np.abs(own) / spreads[..., None]) @ worth
            scores = np.where(is_open, gains * np.where(is_used, _SAME_M_BONUS, 1), -1).round(9)
            place, column = divmod(int(scores.argmax()), columns)
            if gains[place, column] < least_gain:
                break
        pairs.append((int(rows[place]), column))
        is_open[place, column], is_used[column] = False, True

        # It is taken to run as expected, which leaves less to learn from those like it.
        shared = covariance.between(points[place * columns + column :][:1], points)
        learned = shared.reshape(-1, columns)
        learned -= np.tensordot(explained[:, place, column], explained, 1)
        learned /= spreads[place, column]
        own -= learned[:, :, None] * learned[:, None]
        explained = np.concatenate([explained, learned[None]])
    return pairs


def _gaps_to_rivals(means: Floats) -> Floats:
    """Return how far each kernel is from the fastest other one at each probe."""
    padded = np.vstack([means, np.full(means.shape[1], np.inf)])
    first, second = np.sort(padded, axis=0)[:2]
    with np.errstate(invalid="ignore"):
        gaps = np.where(means == first, second - first, means - first)
    return np.where(np.isnan(gaps), np.inf, gaps)


def _expected_gain(gaps: Floats, spreads: Floats) -> Floats:
    """Return by how much a logistic change with such a spread is expected to exceed a gap."""
    scales = np.sqrt(3) / np.pi * spreads + 1e-9
    gains: Floats = scales * np.log1p(np.exp(-np.minimum(gaps / scales, 30)))
    return gains
