"""Each kernel's time at each probe: the model's, corrected by the times that are known."""

from dataclasses import dataclass, replace

import numpy as np

from tilesweep.search.candidates import Bools, Floats, Ints, Points
from tilesweep.search.gaussian import Covariance, Posterior

_ERROR_SPREAD = 0.05
# Even on the emulator, a time says no more than this about the next M's.
_LEAST_NOISE = 0.003


@dataclass(frozen=True)
class Grid:
    """What is known of a range. Tables have a row for each kernel, and a column for each probe."""

    points: Points
    """One for each entry of a table, row after row."""
    prior_us: Floats
    times_us: Floats
    """NaN where there is none."""
    usable: Bools
    """The kernel may ship for the probe's whole cell."""
    is_baseline: Bools
    shares: Floats
    """Each probe's share of the calls."""
    cell_starts: Ints
    """The first column of each cell."""


def describe(axes: Points, tile_rows: Floats, m: Floats, prior_us: Floats) -> Points:
    """Return a grid's points: the kernels' axes, and what else the model's error depends on.

    That is M, how many tiles it takes and how full they are, and how good the kernel looks there.
    """
    tiles = np.where(tile_rows > 0, np.ceil(m / np.maximum(tile_rows, 1)), 1)
    fill = np.where(tiles > 1, m / np.maximum(tiles * tile_rows, 1), 1)
    behind = np.minimum(np.log(prior_us / prior_us.min(axis=0)), 0.5)
    # Each is scaled so that a step of 1 makes a kernel quite another one.
    sizes = np.broadcast_arrays(np.log2(m) / 3, np.log2(tiles) / 3, 2 * fill, 3 * behind)
    one_group = np.zeros((len(axes), 1), np.uint64)
    return Points(
        np.column_stack([axes.sizes, *(each.ravel() for each in sizes)]),
        np.hstack([axes.categories, one_group]),
    )


class Estimates:
    """A Gaussian process of the prior's log error. All values are logs of times."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        shape = grid.times_us.shape
        self.is_timed: Bools = ~np.isnan(grid.times_us)
        errors = np.log(grid.times_us / grid.prior_us)[self.is_timed]
        usual, timed = np.median(errors), grid.points[self.is_timed.ravel()]
        guess = Covariance.guess(timed, max(_ERROR_SPREAD, round(float(errors.std()), 3)))
        fitted = guess.fitted(timed, errors - usual)
        self.covariance = replace(fitted, noise=max(fitted.noise, _LEAST_NOISE**2))
        posterior = Posterior(self.covariance, timed, errors - usual)
        explained = posterior.explained(grid.points)
        error, variance = (each.reshape(shape) for each in posterior.moments(explained))
        self.explained = explained.reshape(-1, *shape)
        self.means: Floats = np.log(grid.prior_us) + usual + error
        self.variances: Floats = variance - self.covariance.noise

    def points_of(self, kernel: int) -> Points:
        columns = self.means.shape[1]
        return self.grid.points[kernel * columns : (kernel + 1) * columns]

    def fastest(self, among: Bools) -> Ints:
        """Return for each probe the kernel that looks fastest."""
        rows: Ints = np.where(among, self.means, np.inf).round(7).argmin(axis=0)
        return rows

    def gaps_to(self, rivals: Ints) -> tuple[Floats, Floats]:
        """Return how far each kernel is behind each probe's rival, and that gap's deviation."""
        columns = len(rivals)
        shared = np.empty(self.means.shape)
        for column, rival in enumerate(rivals):
            points, explained = self.grid.points[column::columns], self.explained[:, :, column]
            prior = self.covariance.between(points[rival : rival + 1], points)[0]
            shared[:, column] = prior - explained[:, rival] @ explained
        theirs = rivals, np.arange(columns)
        variances = self.variances + self.variances[theirs] - 2 * shared
        return self.means - self.means[theirs], np.sqrt(np.maximum(variances, 0))
