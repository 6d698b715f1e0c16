"""How alike the model's errors are for two kernels, each at its own M.

The errors go by how many rows of tiles M takes and by how full those are, more than by M itself.
The form and its weights have the highest likelihood, rounded, on 1,400 emulated times of four
weights that benchmarks/ranges.py doesn't have. A range fits only the size and the noise: with more
to fit, its few and chosen times make it far too sure.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from tilesweep.search.candidates import Floats, Points

# Each part's standard deviation, and how fast it forgets with the axes, then with what `describe`
# adds. The second is peculiar to one count of tiles.
_PARTS = (
    (0.05, 0.45, (0.05, 0.35, 2.0, 0.5)),
    (0.022, 1.1, (0.05, 30.0, 3.0, 0.15)),
)
_SCALES = (1, 1.5, 2.5, 5)
_NOISES = (0.003, 0.01, 0.025)
_UNKNOWN_ROWS = 128


def describe(axes: Points, tile_rows: Floats, m: Floats, prior_us: Floats) -> Points:
    """Return a grid's points. `tile_rows` is 0 for a kernel that doesn't say.

    After the axes come M, the tiles, how full those are, and how far the kernel looks behind.
    """
    is_known = tile_rows > 0
    tiles = np.where(is_known, np.ceil(m / np.maximum(tile_rows, 1)), m / _UNKNOWN_ROWS)
    fill = np.where(is_known & (tiles > 1), m / np.maximum(tiles * tile_rows, 1), 1)
    behind = np.minimum(np.log(prior_us / prior_us.min(axis=0)), 0.5)
    added = np.broadcast_arrays(np.log2(m), np.log2(tiles), fill, behind)
    return Points(np.column_stack([axes.sizes, *(x.ravel() for x in added)]), axes.categories)


@dataclass(frozen=True)
class ErrorCovariance:
    """A sum of two exponential kernels and a constant. Its fields are variances."""

    signal: float
    noise: float
    offset: float

    @classmethod
    def likeliest(cls, points: Points, errors: Floats) -> "ErrorCovariance":
        usual = sum(deviation**2 for deviation, *_ in _PARTS)
        choices = [
            cls(usual * scale**2, noise**2, usual * scale**2)
            for scale, noise in itertools.product(_SCALES, _NOISES)
        ]

        def surprise(choice: "ErrorCovariance") -> float:
            among = choice.between(points, points) + choice.noise * np.eye(len(points))
            misfit = errors @ np.linalg.solve(among, errors)
            return round(float(misfit + np.linalg.slogdet(among)[1]), 4)

        return min(choices, key=surprise)

    def between(self, points: Points, others: Points) -> Floats:
        total = np.zeros((len(points), len(others)))
        for deviation, by_axis, added in _PARTS:
            axes = [by_axis] * (points.sizes.shape[1] - len(added))
            rates = np.array([*axes, *added, *[1] * points.categories.shape[1]])
            total += deviation**2 * np.exp(-np.sqrt(points.distances(others, rates**2).round(9)))
        return self.signal / sum(deviation**2 for deviation, *_ in _PARTS) * total + self.offset
