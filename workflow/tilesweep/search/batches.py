"""Choosing candidates that are promising, and unlike each other.

Each pick has the highest expected improvement. It is then taken to have run just as expected, which
leaves less to learn from those like it ("kriging believer").
"""

import numpy as np

from tilesweep.search.candidates import Bools, Floats, Ints, ascending
from tilesweep.search.surrogate import Belief

# So many are picked one by one, among the most promising. The rest of a batch go by their means.
_FINALISTS = 4096
_ONE_BY_ONE = 128
# A candidate that is built already wins unless another promises this much more.
_SHARING_BONUS = 0.05
# Below this chance of running, a score falls steeply, since a failure may cost a whole timeout.
_SAFE_CHANCE, _FAILURE_PENALTY = 0.8, 100


def diverse_batch(belief: Belief, count: int, *, given: int, built: Bools) -> tuple[Ints, float]:
    """Return `count` positions, and the share of the best time that they are expected to save.

    The first `given` candidates will be measured anyway, and are not among them.
    """
    failure_penalty = -_FAILURE_PENALTY * np.maximum(_SAFE_CHANCE - belief.success, 0)
    order = np.arange(len(belief.points))
    if count > _ONE_BY_ONE or len(order) > given + _FINALISTS:
        losses = belief.prior_loss + belief.error.mean(belief.points) - failure_penalty
        order[given:] = given + ascending(losses[given:])
    finalists = order[: given + _FINALISTS]
    points, covariance = belief.points[finalists], belief.error.covariance
    explained = belief.error.explained(points)
    # What looks like noise may be a real step between neighbours, so it counts as a chance.
    error, variance = belief.error.moments(explained)
    loss = belief.prior_loss[finalists] + error
    log_worth = (failure_penalty + built * _SHARING_BONUS)[finalists]

    picks: list[int] = []
    gain = 0.0
    learned = np.zeros((given + min(count, _ONE_BY_ONE), len(points)))
    for step in range(len(learned)):
        gains = _improvement(loss, variance)
        scores = (np.log(gains) + log_worth).round(7)
        scores[picks] = -np.inf
        pick = step if step < given else int(scores.argmax())
        picks.append(pick)
        gain += gains[pick] * belief.success[finalists[pick]]

        shared = covariance.between(points[pick : pick + 1], points)[0]
        shared -= explained[:, pick] @ explained + learned[:step, pick] @ learned[:step]
        learned[step] = shared / np.sqrt(variance[pick])
        variance = np.maximum(variance - learned[step] ** 2, covariance.noise)
    ranked = np.append(order[picks], np.delete(order, picks))
    return ranked[given : given + count], round(gain, 7)


def _improvement(loss: Floats, variance: Floats) -> Floats:
    """Return the expected amount by which a loss is under 0.

    It is taken to be logistic, whose tails allow for a surrogate that is too sure of itself.
    """
    scale = np.sqrt(3 * variance) / np.pi
    improvement: Floats = scale * np.logaddexp(0, np.maximum(-loss / scale, -500))
    return improvement
