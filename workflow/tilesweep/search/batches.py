"""Choosing candidates that are promising, and unlike each other.

Each pick has the highest expected improvement. It is then taken to have run just as expected, which
leaves less to learn from those like it ("kriging believer").
"""

import numpy as np

from tilesweep.search.candidates import Bools, Floats, Ints, ascending
from tilesweep.search.surrogate import Belief

# Picks are made one by one among so many finalists. The rest of a larger batch go by their scores.
_FINALISTS = 1024
_ONE_BY_ONE = 128
# A candidate that is built already wins a near-tie.
_SHARING_BONUS = 1.05
# Below this chance of running, a score falls steeply, since a failure may cost a whole timeout.
_SAFE, _WARINESS = 0.8, 100


def diverse_batch(belief: Belief, count: int, *, given: int, built: Bools) -> tuple[Ints, float]:
    """Return `count` positions, and the share of the best time that they are expected to save.

    The first `given` candidates will be measured anyway, and are not among them.
    """
    error, variance = belief.error.at(belief.points)
    loss = belief.prior_loss + error
    wariness = np.exp(-_WARINESS * np.maximum(_SAFE - belief.success, 0))
    worth = wariness * np.where(built, _SHARING_BONUS, 1)
    scores = _improvement(loss, variance) * worth
    scores[:given] = np.inf
    order = ascending(-np.log(scores))

    finalists = order[: given + _FINALISTS]
    points, covariance = belief.points[finalists], belief.error.covariance
    loss, variance, worth = loss[finalists], variance[finalists], worth[finalists]
    explained = belief.error.explained(points)
    picks: list[int] = []
    gain = 0.0
    for step in range(given + min(count, _ONE_BY_ONE)):
        gains = _improvement(loss, variance)
        scores = np.log(gains * worth).round(7)
        scores[picks] = -np.inf
        pick = step if step < given else int(scores.argmax())
        picks.append(pick)
        gain += gains[pick] * belief.success[finalists[pick]]

        shared = covariance.between(points[pick : pick + 1], points)[0]
        shared -= explained[:, pick] @ explained
        learned = shared / np.sqrt(max(variance[pick], 0) + covariance.noise)
        explained, variance = np.vstack([explained, learned]), variance - learned**2
    ranked = np.append(order[picks], np.delete(order, picks))
    return ranked[given : given + count], round(gain, 7)


def _improvement(loss: Floats, variance: Floats) -> Floats:
    """Return the expected amount by which a loss is under 0.

    It is taken to be logistic, whose tails allow for a surrogate that is too sure of itself.
    """
    scale = np.sqrt(3 * np.maximum(variance, 1e-10)) / np.pi
    improvement: Floats = scale * np.logaddexp(0, np.maximum(-loss / scale, -500))
    return improvement
