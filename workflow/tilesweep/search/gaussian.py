"""Gaussian process regression, with a Matérn 5/2 kernel and a length scale for each axis.

The last category says which group a point is in, and each group has an unknown offset.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tilesweep.search.candidates import Floats, Points

_STEPS = 30
# The standard deviation of the priors on the logs of the weights, the signal and the noise.
_DOUBT = 1.5
_NOISE_SHARE = 0.005
_JITTER = 1e-5


@dataclass(frozen=True)
class Covariance:
    weights: Floats
    """For each axis, one over the square of its length scale."""
    signal: float
    noise: float
    offset: float
    """These three are variances."""

    @classmethod
    def guess(cls, points: Points, spread: float) -> "Covariance":
        """Return a first covariance for values that are expected to vary by about `spread`."""
        axes = points.sizes.shape[1] + points.categories.shape[1]
        return cls(np.ones(axes), spread**2, _NOISE_SHARE * spread**2, spread**2)

    def between(self, points: Points, others: Points) -> Floats:
        correlation, _ = _matern(points.distances(others, self.weights))
        return self.signal * correlation + self.offset * _same_group(points, others)

    def fitted(self, points: Points, values: Floats) -> "Covariance":
        """Maximise the marginal likelihood, with log-normal priors around this covariance.

        Rprop steps by the gradient's signs alone, so every machine arrives at the same numbers.
        """
        start = np.log([*self.weights, self.signal, self.noise])
        gaps, offsets = points.gaps(points), self.offset * _same_group(points, points)
        logs, steps, before = start, np.full_like(start, 0.5), np.zeros_like(start)
        for _ in range(_STEPS):
            slopes = _slopes(np.exp(logs), gaps, offsets, values) + (logs - start) / _DOUBT**2
            signs = np.sign(slopes.round(4))
            turned = signs * before < 0
            steps = np.minimum(steps * np.where(turned, 0.5, np.where(before, 1.2, 1)), 1)
            before = np.where(turned, 0, signs)
            logs = np.clip(logs - before * steps, start - 8, start + 8)
        *weights, signal, noise = np.exp(logs)
        return Covariance(np.array(weights), signal, noise + _JITTER * signal, self.offset)


class AnyCovariance(Protocol):
    @property
    def signal(self) -> float: ...
    @property
    def noise(self) -> float: ...
    @property
    def offset(self) -> float: ...
    def between(self, points: Points, others: Points) -> Floats: ...


class Posterior:
    def __init__(self, covariance: AnyCovariance, points: Points, values: Floats) -> None:
        self.covariance, self._points, self._values = covariance, points, values
        among = covariance.between(points, points) + covariance.noise * np.eye(len(points))
        self._whiten = np.linalg.inv(np.linalg.cholesky(among))
        self._whitened = self._whiten @ values

    def explained(self, points: Points) -> Floats:
        """Return the matrix E such that the data reduce these points' covariance by E'E."""
        chunks = [self.covariance.between(self._points, part) for part in _in_chunks(points)]
        return self._whiten @ np.hstack(chunks)

    def moments(self, explained: Floats) -> tuple[Floats, Floats]:
        """Return the means, and the variances with noise, of the points that gave `explained`."""
        before = self.covariance.signal + self.covariance.offset
        left = np.maximum(before - (explained**2).sum(axis=0), 0)
        return self._whitened @ explained, left + self.covariance.noise

    def mean(self, points: Points) -> Floats:
        solved = self._whitened @ self._whiten
        parts = [solved @ self.covariance.between(self._points, p) for p in _in_chunks(points)]
        return np.concatenate(parts)

    def as_expected_at(self, points: Points) -> "Posterior":
        """Return what would be known if these points had their means as values."""
        values = np.append(self._values, self.mean(points))
        return Posterior(self.covariance, Points.stacked([self._points, points]), values)


def _in_chunks(points: Points) -> list[Points]:
    """Split points into chunks that fit in the processor's cache."""
    return [points[start : start + 256] for start in range(0, len(points), 256)]


def _same_group(points: Points, others: Points) -> Floats:
    same: Floats = points.categories[:, -1, None] == others.categories[:, -1]
    return same


def _matern(squared_distances: Floats) -> tuple[Floats, Floats]:
    """Return the correlation, and how fast it falls with the squared distance."""
    r = np.sqrt(5 * squared_distances)
    decay = np.exp(-r)
    return (1 + r + r * r / 3) * decay, 5 / 6 * (1 + r) * decay


def _slopes(parameters: Floats, gaps: Floats, offsets: Floats, values: Floats) -> Floats:
    """Return the gradient of the negative log likelihood, by the logs of the parameters.

    They are the weights, the signal and the noise.
    """
    weights, (signal, noise) = parameters[:-2], parameters[-2:]
    correlation, fall = _matern(gaps @ weights)
    diagonal = (noise + _JITTER * signal) * np.eye(len(values))
    inverse = np.linalg.inv(signal * correlation + offsets + diagonal)
    solved = inverse @ values
    by_entry = (inverse - np.outer(solved, solved)) / 2
    by_weight = -signal * np.tensordot(by_entry * fall, gaps)
    slopes: Floats = parameters * [*by_weight, (by_entry * correlation).sum(), by_entry.trace()]
    return slopes
