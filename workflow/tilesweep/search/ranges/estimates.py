"""Each kernel's time in each cell: the model's, corrected by the times that are known."""

from dataclasses import dataclass

import numpy as np

from tilesweep.search.candidates import Bools, Floats, Ints, Points
from tilesweep.search.gaussian import Covariance, Posterior

_ERROR_SPREAD = 0.05


@dataclass(frozen=True)
class Grid:
    """What is known of some kernels over a range."""

    points: Points
    """One for each kernel in each cell, a kernel's cells together."""
    prior_us: Floats
    """By kernel, by cell, and for the cell's least M and then its probe."""
    times_us: Floats
    """At the probes. NaN where there is none."""
    usable: Bools
    """The kernel may ship for the whole cell."""
    is_baseline: Bools
    shares: Floats
    """Each cell's share of the calls."""


class Estimates:
    """A Gaussian process of the prior's log error. All values are logs of times."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        kernels, cells = grid.times_us.shape
        self.is_timed: Bools = ~np.isnan(grid.times_us)
        errors = np.log(grid.times_us / grid.prior_us[..., -1])[self.is_timed]
        usual, timed = np.median(errors), grid.points[self.is_timed.ravel()]
        guess = Covariance.guess(timed, max(_ERROR_SPREAD, round(float(errors.std()), 3)))
        self.covariance = guess.fitted(timed, errors - usual)
        posterior = Posterior(self.covariance, timed, errors - usual)
        explained = posterior.explained(grid.points)
        error, variance = (each.reshape(kernels, cells) for each in posterior.moments(explained))
        self.explained = explained.reshape(-1, kernels, cells)
        self.means: Floats = np.log(grid.prior_us) + (usual + error)[..., None]
        """Shaped like the grid's `prior_us`."""
        self.variances: Floats = variance - self.covariance.noise

    def points_of(self, kernel: int) -> Points:
        cells = self.is_timed.shape[1]
        return self.grid.points[kernel * cells : (kernel + 1) * cells]

    def doubt_against(self, rivals: Ints) -> Floats:
        """Return the standard deviation of each kernel's gap to each cell's rival."""
        kernels, cells = self.is_timed.shape
        shared = np.empty((kernels, cells))
        for cell, rival in enumerate(rivals):
            points, explained = self.grid.points[cell::cells], self.explained[:, :, cell]
            prior = self.covariance.between(points[rival : rival + 1], points)[0]
            shared[:, cell] = prior - explained[:, rival] @ explained
        theirs = self.variances[rivals, np.arange(cells)]
        doubt: Floats = np.sqrt(np.maximum(self.variances + theirs - 2 * shared, 0))
        return doubt

    def fastest(self, among: Bools) -> Ints:
        """Return for each cell the kernel that looks fastest at its probe."""
        rows: Ints = np.where(among, self.means[..., -1], np.inf).round(7).argmin(axis=0)
        return rows
