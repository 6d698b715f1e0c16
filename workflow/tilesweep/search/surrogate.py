"""The surrogate, which predicts untried candidates from a sweep's measurements.

One Gaussian process learns the prior's log error, and another which candidates fail. Both span all
problems: a point has the candidate's axes, the problem's traits, and the problem as a category.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tilesweep.search.candidates import Candidates, Floats, History, Ints, Points, ascending
from tilesweep.search.gaussian import Covariance, Posterior

# A process holds this many rows of its own problem, and borrows this many from the nearest others.
_OWN_ROWS = 256
_BORROWED_ROWS = 128
_FITTED_ROWS = 256
_LEADERS = 16
# How far the log error and the success, which is 0 or 1, are expected to vary.
_ERROR_SPREAD = 0.1
_SUCCESS_SPREAD = 0.4


@dataclass(frozen=True)
class Belief:
    """The surrogate's predictions for some candidates on one problem.

    A loss is the log of a time over the best so far.
    """

    points: Points
    prior_loss: Floats
    error: Posterior
    success: Floats
    """The chance that each one runs."""


@dataclass(frozen=True)
class _Sample:
    points: Points
    values: Floats


class Surrogate:
    def __init__(self, histories: Sequence[History]) -> None:
        self._histories = histories
        self._traits = Points.stacked([history.traits for history in histories])
        self._failures: list[Points] = []
        errors, successes = [], []
        for problem, history in enumerate(histories):
            rows = _rows_to_learn_from(history)
            tried, times = history.tried[rows], history.times[rows]
            points, timed = self._points(problem, tried.points), history.timed[rows]
            loss = _loss(times / np.nanmin(times, initial=np.inf))
            error = (loss - self._prior_loss(problem, tried))[timed]
            errors.append(_Sample(points[timed], error - error.sum() / max(len(error), 1)))
            as_built = self._points(problem, tried.as_built)
            successes.append(_Sample(as_built, np.where(timed, 0.0, -1.0)))
            self._failures.append(points[~timed])
        self._errors = _Process(errors, _ERROR_SPREAD)
        any_failed = any(map(len, self._failures))
        self._successes = _Process(successes, _SUCCESS_SPREAD) if any_failed else None

    def belief(self, problem: int, candidates: Candidates) -> Belief:
        points = self._points(problem, candidates.points)
        gaps = self._traits[problem : problem + 1].distances(self._traits)[0]
        nearest = ascending(gaps)
        others = nearest[nearest != problem]
        success = np.ones(len(points))
        if self._successes:
            as_built = self._points(problem, candidates.as_built)
            success += self._successes.posterior(problem, others).mean(as_built)
        error = self._errors.posterior(problem, others)
        if len(self._failures[problem]):
            # Or times would stay unknown where candidates fail, which would draw the search.
            error = error.as_expected_at(self._failures[problem])

        history, to_beat = self._histories[problem], 0
        if history.timed.any():
            # The best time was partly luck, so the one to beat is what the surrogate makes of it.
            leaders = history.tried[np.argsort(history.times, kind="stable")[:_LEADERS]]
            errors = error.mean(self._points(problem, leaders.points))
            losses = self._prior_loss(problem, leaders) + errors
            to_beat = losses[: history.timed.sum()].min()
        prior_loss = self._prior_loss(problem, candidates) - to_beat
        return Belief(points, prior_loss, error, success.clip(0, 1))

    def _points(self, problem: int, axes: Points) -> Points:
        group = Points(np.empty((1, 0)), np.array([[problem]], np.uint64))
        return axes.beside(self._histories[problem].traits.beside(group))

    def _prior_loss(self, problem: int, candidates: Candidates) -> Floats:
        history = self._histories[problem]
        if history.timed.any():
            return _loss(candidates.prior / history.tried.prior[np.nanargmin(history.times)])
        return _loss(candidates.prior / candidates.prior.min(initial=np.inf))


class _Process:
    """A Gaussian process with one covariance for all problems, and a bounded posterior for each."""

    def __init__(self, samples: Sequence[_Sample], spread: float) -> None:
        self._samples = samples
        # Problems from all over the list, and those where something varies first.
        scattered = np.argsort(np.arange(len(samples)) * 0.618034 % 1, kind="stable")
        order = sorted(scattered, key=lambda problem: not samples[problem].values.any())
        sample = self._gather(np.array(order), _FITTED_ROWS)
        self._covariance = Covariance.guess(sample.points, spread)
        if len(sample.values):
            self._covariance = self._covariance.fitted(sample.points, sample.values)

    def posterior(self, problem: int, others: Ints) -> Posterior:
        most = len(self._samples[problem].values) + _BORROWED_ROWS
        sample = self._gather(np.append(problem, others), most)
        return Posterior(self._covariance, sample.points, sample.values)

    def _gather(self, problems: Ints, most: int) -> _Sample:
        samples, count = [], 0
        for problem in problems:
            samples.append(self._samples[problem])
            count += len(samples[-1].values)
            if count >= most:
                break
        points = Points.stacked([each.points for each in samples])
        return _Sample(points[:most], np.concatenate([each.values for each in samples])[:most])


def _loss(ratios: Floats) -> Floats:
    """Return the log of time ratios, levelled off above 1: how slow the slow are doesn't matter."""
    return np.where(ratios < 1, np.log(ratios), (1 - ratios**-2) / 2)


def _rows_to_learn_from(history: History) -> Ints:
    """Return the rows to learn from: if there are too many, the fastest and a spread of the rest.

    The spread is even, and includes failures.
    """
    order = np.argsort(history.times, kind="stable")
    if len(order) <= _OWN_ROWS:
        return order
    half = _OWN_ROWS // 2
    return np.append(order[:half], order[np.linspace(half, len(order) - 1, half).astype(int)])
