"""Each kernel's time at each probe: the model's, corrected by the times that are known."""

from dataclasses import dataclass

import numpy as np

from tilesweep.search.candidates import Bools, Floats, Ints, Points
from tilesweep.search.gaussian import Posterior
from tilesweep.search.ranges.errors import ErrorCovariance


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


class Estimates:
    """A Gaussian process of the prior's log error. All values are logs of times."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        shape = grid.times_us.shape
        self.is_timed: Bools = ~np.isnan(grid.times_us)
        errors = np.log(grid.times_us / grid.prior_us)[self.is_timed]
        usual, timed = np.median(errors), grid.points[self.is_timed.ravel()]
        self.covariance = ErrorCovariance.likeliest(timed, errors - usual)
        posterior = Posterior(self.covariance, timed, errors - usual)
        explained = posterior.explained(grid.points)
        error, variance = (each.reshape(shape) for each in posterior.moments(explained))
        self.explained = explained.reshape(-1, *shape)
        self.means: Floats = np.log(grid.prior_us) + usual + error
        self.variances: Floats = variance - self.covariance.noise

    def points_at(self, rows: Ints, columns: Ints) -> Points:
        return self.grid.points[(rows[:, None] * self.means.shape[1] + columns).ravel()]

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


def expected_excess(gaps: Floats, deviations: Floats) -> Floats:
    """Return by how much a logistic change with such a deviation is expected to exceed a gap."""
    scales = np.sqrt(3) / np.pi * deviations + 1e-9
    ratios = np.minimum(np.abs(gaps) / scales, 30)
    excess: Floats = scales * np.log1p(np.exp(-ratios)) + np.maximum(-gaps, 0)
    return excess
