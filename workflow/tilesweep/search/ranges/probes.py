"""Choosing which kernels to time at which M.

Each pick has the highest knowledge gradient: the time that its result is expected to save, over all
cells in which that result may change the choice of a kernel.
"""

import numpy as np

from tilesweep.search.candidates import Floats
from tilesweep.search.ranges.estimates import Estimates

# A cell that has been timed before wins a near-tie, since each new M costs a job its inputs.
_SAME_CELL_BONUS = 1.2


def next_probes(estimates: Estimates, count: int, least_gain: float) -> list[tuple[int, int]]:
    """Return up to `count` pairs of kernel and cell, while each is expected to save enough."""
    grid, covariance = estimates.grid, estimates.covariance
    kernels, cells = grid.usable.shape
    means = np.where(grid.usable, estimates.means.mean(axis=2), np.inf)
    gaps = _gaps_to_rivals(means)
    worth = (grid.shares + 1 / cells) / 2
    is_open = grid.usable & ~estimates.is_timed
    is_used = np.array(estimates.is_timed.any(axis=0))

    explained = estimates.explained
    own = np.stack([covariance.between(*[estimates.points_of(k)] * 2) for k in range(kernels)])
    own -= explained.transpose(1, 2, 0) @ explained.transpose(1, 0, 2)
    picks: list[tuple[int, int]] = []
    while len(picks) < count and is_open.any():
        spreads = np.sqrt(np.maximum(own.diagonal(axis1=1, axis2=2), 0) + covariance.noise)
        gains = _expected_gain(gaps[:, None], np.abs(own) / spreads[..., None]) @ worth
        scores = np.where(is_open, gains * np.where(is_used, _SAME_CELL_BONUS, 1), -1).round(9)
        kernel, cell = divmod(int(scores.argmax()), cells)
        if gains[kernel, cell] < least_gain:
            break
        picks.append((kernel, cell))
        is_open[kernel, cell], is_used[cell] = False, True

        # It is taken to run as expected, which leaves less to learn from those like it.
        shared = covariance.between(estimates.points_of(kernel)[cell : cell + 1], grid.points)
        learned = shared.reshape(kernels, cells) - np.tensordot(
            explained[:, kernel, cell], explained, 1
        )
        learned /= spreads[kernel, cell]
        own -= learned[:, :, None] * learned[:, None]
        explained = np.concatenate([explained, learned[None]])
    return picks


def _gaps_to_rivals(means: Floats) -> Floats:
    """Return how far each kernel is from the fastest other one in each cell."""
    padded = np.vstack([means, np.full(means.shape[1], np.inf)])
    first, second = np.sort(padded, axis=0)[:2]
    with np.errstate(invalid="ignore"):
        gaps = np.where(means == first, second - first, means - first)
    return np.where(np.isnan(gaps), np.inf, gaps)


def _expected_gain(gaps: Floats, spreads: Floats) -> Floats:
    """Return by how much a logistic change with such a spread is expected to exceed a gap."""
    scales = np.sqrt(3) / np.pi * spreads + 1e-9
    gains: Floats = scales * np.log1p(np.exp(-np.minimum(gaps / scales, 50)))
    return gains
