"""Cutting a large space down to the candidates that the surrogate gets to see."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tilesweep.search.candidates import Candidates, History, Ints, ascending

_SIZE = 4096
_LEADERS = 4


def without_twins(
    candidates: Candidates, taken: Sequence[Candidates], order: Ints, *, least: int
) -> Ints:
    """Return the positions in `order`, keeping only the first of each set of twins.

    Twins of these or of the `taken` come back only to make up `least`.
    """
    looks = np.concatenate([*(each.looks for each in taken), candidates.looks[order]])
    is_twin = pd.Series(looks).duplicated().to_numpy()[len(looks) - len(order) :]
    distinct = order[~is_twin]
    return np.sort(np.append(distinct, order[is_twin][: max(least - len(distinct), 0)]))


def shortlist(candidates: Candidates, history: History, count: int, salt: int) -> Ints:
    """Return the positions of enough candidates for a batch of `count`.

    Equal shares go to the prior's favourites, to those of each category, to the neighbours of the
    fastest so far, and to chance.
    """
    size = max(_SIZE, 2 * count)
    if len(candidates) <= size:
        return np.arange(len(candidates))
    rankings = [shuffled(candidates, salt)]
    if np.ptp(candidates.prior):
        favourites = ascending(candidates.prior)
        category = pd.Series(candidates.points.categories[favourites].sum(axis=1))
        places = category.groupby(category).cumcount().to_numpy()
        rankings += [favourites, favourites[np.argsort(places, kind="stable")]]
    if history.timed.any():
        leaders = np.argsort(history.times, kind="stable")[: min(_LEADERS, history.timed.sum())]
        gaps = history.tried.points[leaders].distances(candidates.points)
        rankings.append(ascending(gaps.min(axis=0)))
    by_turns = np.column_stack([ranking[:size] for ranking in rankings]).ravel()
    return np.sort(pd.unique(by_turns)[:size])


def shuffled(candidates: Candidates, salt: int) -> Ints:
    """Return positions in a random order that goes by the ids, so that problems draw alike."""
    return np.argsort(pd.util.hash_array(candidates.ids.astype(np.uint64) ^ np.uint64(salt)))
